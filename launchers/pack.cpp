#include "launchers/pack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/host.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "job/json.hpp"
#include "launchers/gpus.hpp"
#include "launchers/settings.hpp"
#include "node/warm/pool.hpp"

namespace xrun::launchers {

int pack_size(const config::Value& options) {
  const config::Value* size = options.child("pack");
  return size == nullptr ? 1 : whole_setting("launcher.pack", *size, 1);
}

void check_packable(const job::JobSpec& spec) {
  if (spec.resources.nodes == 1) return;
  throw UsageError(fmt::format("launcher.pack is for jobs of one node, and this one has {}",
                               spec.resources.nodes));
}

int jobs_on_cores(const job::Resources& each, int cores) {
  const int fitting = cores / each.procs_per_node / std::max(1, each.cpus_per_proc.value_or(1));
  return std::max(1, each.parallel > 0 ? std::min(fitting, each.parallel) : fitting);
}

void write_outcome(const Path& file, const job::Outcome& outcome) {
  try {
    write_atomically(file, job::to_line(outcome));
  } catch (const Error& error) {
    tell(error.what());
  }
}

std::optional<job::Outcome> read_outcome(const Path& file) {
  const auto text = read_file(file);
  try {
    return text ? std::optional(job::Json::parse(*text).get<job::Outcome>()) : std::nullopt;
  } catch (const job::Json::exception&) {
    return std::nullopt;
  }
}

void PackFiles::cancel(int index, bool at_once) const {
  write_file(cancellations(), fmt::format("{}{}\n", index, at_once ? " at once" : ""), O_APPEND);
}

Pack::Pack(EventLoop& loop, Plan plan, Observer observer)
    : loop_(loop),
      plan_(std::move(plan)),
      observer_(std::move(observer)),
      launcher_(local_launcher().make(
          {loop, plan_.specs, std::bind_front(&Pack::on_update, this), tell})),
      watches_{loop.on_signal(SIGTERM, [this] { stop(false); }),
               loop.on_signal(SIGQUIT, [this] { stop(true); }),
               loop.every(Seconds(0.25), [this] { read_cancellations(); })} {}

bool Pack::run() {
  // Another pack on this node has other cores and GPUs, under the same numbers.
  const ScratchDir scratch;
  ::setenv("XRUN_SLOTS", (scratch.path() / "slots").c_str(), 1);
  // NFS would go on reporting a file as missing for a while.
  write_file(plan_.files.cancellations(), "", O_APPEND);
  read_cancellations();
  std::vector<Job> jobs;
  for (const int index : plan_.jobs) {
    if (const auto ending = read_outcome(plan_.files.ending(index))) {
      observer_({.index = index, .phase = JobUpdate::Phase::ended, .outcome = ending});
      continue;
    }
    unfinished_.insert(index);
    try {
      if (cancelled_.contains(index)) {
        on_update({.index = index, .phase = JobUpdate::Phase::ended});
      } else {
        jobs.push_back(as_local(job::read_spec(plan_.specs.spec(index))));
      }
    } catch (const Error& error) {
      on_update({index, JobUpdate::Phase::ended, "", "", job::failed(error.what())});
    }
  }
  launcher_->submit(jobs);
  loop_.run_until([this] { return unfinished_.empty(); });
  node::close_pool();
  return !is_cut_off_;
}

// Only the launcher sees this copy. The supervisor reads the spec's file.
Job Pack::as_local(job::JobSpec spec) const {
  job::Resources& wanted = spec.resources;
  if (plan_.side_by_side > 1 && wanted.cpus_per_proc.value_or(0) == 0)
    ::setenv("OMP_NUM_THREADS", "1", 0);
  wanted.parallel = plan_.side_by_side;
  wanted.cpus_per_proc = 0;
  // GPUs that cannot be listed cannot be shared out either.
  if (wanted.gpus_per_proc > 0 && visible_gpus().empty()) {
    wanted.parallel = 1;
    wanted.gpus_per_proc = 0;
  }
  spec.xrun = own_executable();
  return std::make_shared<job::JobSpec>(std::move(spec));
}

void Pack::stop(bool at_once) {
  is_stopping_ = true;
  launcher_->cancel({unfinished_.begin(), unfinished_.end()}, at_once);
}

void Pack::read_cancellations() {
  try {
    cancellations_read_ =
        read_lines(plan_.files.cancellations(), cancellations_read_, [this](std::string_view line) {
          const auto index = parse_index(line.substr(0, line.find(' ')));
          if (!index) return;
          cancelled_.insert(static_cast<int>(*index));
          launcher_->cancel({static_cast<int>(*index)}, contains(line, " "));
        });
  } catch (const Error&) {
    return;  // the file system may be back by the next look
  }
}

void Pack::on_update(JobUpdate update) {
  const int index = update.index;
  if (update.phase == JobUpdate::Phase::running) {
    started_.insert(index);
    observer_(update);
  }
  if (update.phase != JobUpdate::Phase::ended) return;
  unfinished_.erase(index);
  job::Outcome outcome = update.outcome.value_or(job::Outcome());
  const bool is_unfinished = update.outcome ? outcome.interrupted : !started_.contains(index);
  if (is_unfinished && cancelled_.contains(index)) {
    outcome = job::interrupted(job::Status::cancelled, "stopped by 'xrun cancel'");
  } else if (is_unfinished && (is_stopping_ || outcome.status != job::Status::lost)) {
    is_cut_off_ = true;  // a scheduler's signal may reach a supervisor before this process
    return;
  }
  write_outcome(plan_.files.ending(index), outcome);
  update.outcome = outcome;
  observer_(update);
}

}  // namespace xrun::launchers
