#include "runner/driver/driver.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/files.hpp"

namespace xrun::runner {

using job::Status;
using launchers::Job;
using launchers::JobUpdate;

Fd try_to_lock_sweep(const job::SweepDir& dir) {
  Fd lock(::open(dir.lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  return lock && try_lock(lock, Lock::exclusive) ? std::move(lock) : Fd();
}

Driver::Driver(EventLoop& loop, job::SweepDir dir, Fd lock, Notice notice)
    : loop_(loop),
      dir_(std::move(dir)),
      lock_(std::move(lock)),
      notice_(std::move(notice)),
      manifest_(job::read_manifest(dir_)),
      log_(dir_),
      launchers_({loop, dir_, std::bind_front(&Driver::on_update, this),
                  std::bind_front(&Driver::tell_once, this)}) {
  job::SweepState state(dir_, manifest_.jobs);
  state.refresh();
  for (int index = 0; index < manifest_.jobs; ++index) records_.push_back(state[index]);
}

void Driver::submit(const std::vector<Job>& jobs) {
  std::map<std::string, std::vector<Job>> by_launcher;
  for (const Job& job : jobs) {
    if (records_.at(job->index).outcome) {
      records_[job->index] = {.attempts = attempts_of(job->index)};
      store(job->index);
    }
    live_[job->index] = job->launcher;
    by_launcher[job->launcher].push_back(job);
  }
  for (const auto& [name, group] : by_launcher) {
    try {
      launchers_[name].submit(group);
    } catch (const Error& error) {
      tell_once(error.what());
      for (const Job& job : group) {
        if (!live_.contains(job->index) || !records_[job->index].handle.empty()) continue;
        conclude(job->index, job::failed(error.what()));
      }
    }
  }
}

void Driver::add(const std::vector<Job>& jobs) {
  manifest_.jobs += static_cast<int>(jobs.size());
  records_.resize(manifest_.jobs);
  store_manifest();
  submit(jobs);
}

void Driver::resume(const std::vector<int>& indices) {
  std::vector<Job> jobs;
  for (const int index : indices) {
    const auto& outcome = records_.at(index).outcome;
    if (!outcome || outcome->status == Status::succeeded || outcome->status == Status::pruned)
      continue;
    // The job's own word counts too: somebody may have run it by hand since.
    const job::Outcome state = job::current_state(records_[index], history_of(index));
    if (state.status == Status::succeeded) continue;
    try {
      auto spec = std::make_shared<job::JobSpec>(job::read_spec(dir_.spec(index)));
      std::error_code missing;
      if (launchers_[spec->launcher].is_local() &&
          !std::filesystem::equivalent(Path(spec->dir).parent_path(), dir_.path, missing)) {
        throw Error(fmt::format("it was made for {}. Move the sweep back, or use 'xrun rerun'.",
                                spec->dir));
      }
      jobs.push_back(std::move(spec));
    } catch (const Error& error) {
      tell_once(fmt::format("cannot resume job {}: {}", index, error.what()));
    }
  }
  submit(jobs);
}

// A manual job's commands can be run again after a driver has seen it end.
void Driver::reopen_jobs_started_by_hand() {
  for (int index = 0; std::cmp_less(index, records_.size()); ++index) {
    job::DriverRecord& record = records_[index];
    if (!record.outcome || !record.handle.starts_with(launchers::restartable_handle)) continue;
    if (attempts_of(index) <= record.attempts) continue;
    record = {.attempts = record.attempts,
              .handle = launchers::restartable_handle + std::to_string(record.attempts)};
    store(index);
  }
}

void Driver::take_over() {
  reopen_jobs_started_by_hand();
  for (int index = 0; std::cmp_less(index, records_.size()); ++index) {
    if (records_[index].outcome || live_.contains(index)) continue;
    try {
      const Job job = std::make_shared<job::JobSpec>(job::read_spec(dir_.spec(index)));
      launchers::Launcher& launcher = launchers_[job->launcher];
      live_[index] = job->launcher;
      launcher.adopt(job, records_[index].handle);
    } catch (const UsageError& error) {
      tell_once(error.what());  // its launcher is not installed here; another machine may know
    } catch (const Error& error) {
      conclude(index, {{Status::lost, false, job::Failure{error.what()}}});
    }
  }
  for (const auto& [name, launcher] : launchers_) launcher->poll();
}

void Driver::serve_requests() {
  std::vector<int> half_stopped = unfinished();
  std::erase_if(half_stopped, [this](int index) { return !records_[index].stopping; });
  stop(half_stopped, Status::cancelled, "");
  const auto serve_all = [this] {
    runner::serve_requests(dir_, std::bind_front(&Driver::serve, this));
  };
  serve_all();
  requests_ = loop_.every(Seconds(0.2), serve_all);  // inotify would not see other machines
}

void Driver::serve(const Request& request) {
  if (request.job >= manifest_.jobs) return;
  std::vector<int> jobs(request.job < 0 ? manifest_.jobs : 1);
  std::iota(jobs.begin(), jobs.end(), std::max(request.job, 0));
  if (request.action == "resume") {
    resume(jobs);
  } else if (request.action == "cancel" || request.action == "kill") {
    stop(jobs, Status::cancelled, "stopped by 'xrun cancel'", request.action == "kill");
  }
  if (observer_ != nullptr && request.job < 0) observer_->on_request(request);
}

void Driver::stop(const std::vector<int>& indices, Status as, const std::string& reason,
                  bool at_once) {
  std::map<std::string, std::vector<int>> by_launcher;
  for (const int index : indices) {
    if (!live_.contains(index)) continue;
    by_launcher[live_[index]].push_back(index);
    if (records_[index].stopping) continue;
    records_[index].stopping = as;
    stop_reasons_[index] = reason;
    store(index);
  }
  for (const auto& [name, group] : by_launcher) launchers_[name].cancel(group, at_once);
}

std::vector<int> Driver::unfinished(bool local_only) {
  std::vector<int> indices;
  for (const auto& [index, launcher] : live_) {
    if (!local_only || launchers_[launcher].is_local()) indices.push_back(index);
  }
  return indices;
}

bool Driver::is_needed() const {
  if (live_.empty()) return expects_more();
  const auto needs_driver = [](const auto& entry) { return entry.second->needs_driver(); };
  return manifest_.fail_fast || manifest_.search || std::ranges::any_of(launchers_, needs_driver);
}

void Driver::on_update(const JobUpdate& update) {
  if (!live_.contains(update.index)) return;
  if (update.phase == JobUpdate::Phase::ended) return conclude(update.index, update.outcome);
  job::DriverRecord& record = records_[update.index];
  const job::DriverRecord before = record;
  if (!update.handle.empty()) record.handle = update.handle;
  record.detail = update.detail;
  record.requeued_after = 0;
  // A new handle comes from a submission, which has had no attempt to be requeued after.
  if (update.phase == JobUpdate::Phase::waiting && !before.handle.empty() &&
      record.handle == before.handle) {
    record.requeued_after = attempts_of(update.index);
  }
  if (record.handle != before.handle || record.detail != before.detail ||
      record.requeued_after != before.requeued_after) {
    store(update.index);
  }
}

void Driver::conclude(int index, const std::optional<job::Outcome>& launchers_view) {
  job::DriverRecord& record = records_[index];
  const job::History history = history_of(index);
  const bool has_started = std::cmp_greater(history.attempts.size(), record.attempts);
  const auto own = has_started ? history.outcome : std::nullopt;
  const auto reason = stop_reasons_.extract(index);

  if (own && !own->interrupted) {
    record.outcome = own;
  } else if (record.stopping) {
    record.outcome =
        job::interrupted(*record.stopping, reason ? reason.mapped() : "stopped on request");
  } else if (launchers_view || own) {
    record.outcome = launchers_view ? launchers_view : own;
  } else {
    record.outcome = job::interrupted(Status::lost, "it ended and left no word of how");
  }
  if (observer_ != nullptr) observer_->on_concluding(index, *record.outcome);
  record = {.attempts = static_cast<int>(history.attempts.size()),
            .handle = record.handle,
            .outcome = record.outcome};
  live_.erase(index);
  store(index);

  const Status status = record.outcome->status;
  if (!manifest_.fail_fast || (status != Status::failed && status != Status::lost)) return;
  // From the loop, since a launcher may be calling.
  fail_fast_ = loop_.after(Seconds(0), [this, index] {
    stop(unfinished(), Status::cancelled,
         fmt::format("stopped by --fail-fast, after job {} failed", index));
  });
}

// Jobs go on when their record cannot be kept: their own files may still tell.
void Driver::store(int index) {
  try {
    log_.record(index, records_[index]);
  } catch (const Error& error) {
    tell_once(error.what());
  }
}

void Driver::store_search(const job::SearchSettings& search) {
  manifest_.search = search;
  store_manifest();
}

void Driver::store_manifest() {
  try {
    job::write_manifest(dir_, manifest_);
  } catch (const Error& error) {
    tell_once(error.what());
  }
}

void Driver::tell_once(const std::string& text) {
  if (told_.insert(text).second) notice_(text);
}

job::History Driver::history_of(int index) {
  try {
    return job::read_history(dir_.readable(index));
  } catch (const Error& error) {
    tell_once(error.what());
    return {};
  }
}

}  // namespace xrun::runner
