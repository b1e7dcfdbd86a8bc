#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.hpp"
#include "launchers/slurm/parents.hpp"
#include "launchers/slurm/script.hpp"
#include "launchers/slurm/task.hpp"

namespace xrun::launchers::slurm {

using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// An unfinished job, as its driver sees it.
struct Tracked {
  Job job;
  Options options;
  std::optional<Handle> handle;      // unset until it is given to sbatch
  std::optional<Time> kill_time;     // set once it is being cancelled: when its grace is over
  std::optional<Time> missed_since;  // when squeue first lacked an unanswered submission
  bool stops_at_once = false;
  bool is_pack_told = false;  // of the cancellation
  int lost_submissions = 0;

  // Whether Slurm is known to have taken it.
  bool is_accepted() const { return handle && !handle->id.empty(); }
  bool is_packed() const { return options.pack > 1; }
  // This is for a job that has been given to sbatch.
  std::string name() const { return job_name(*job, options, handle.value_or(Handle()).array); }
};

using TrackedJobs = std::map<int, Tracked>;

// Gives jobs to sbatch, in arrays that the site takes.
class Submitter {
 public:
  Submitter(const LauncherContext& context, TrackedJobs& jobs) : context_(context), jobs_(jobs) {}

  // Submits the jobs that have no handle. Those that Slurm refuses end. Those that it has no room
  // for yet stay, for a later call.
  void submit_waiting() {
    std::vector<Job> waiting;
    for (const auto& [index, tracked] : jobs_) {
      if (!tracked.handle) waiting.push_back(tracked.job);
    }
    if (waiting.empty()) return;
    if (site_.cluster.empty()) site_ = read_site();
    for (const std::vector<Job>& group : group_by_shape(waiting)) {
      const auto reason = submit_group(group);
      if (!reason) continue;
      std::vector<JobUpdate> updates;
      for (const auto& [index, tracked] : jobs_) {
        if (!tracked.handle) updates.push_back({.index = index, .detail = *reason});
      }
      context_.report_all(updates);
      return;
    }
  }

  bool can_await_parent(const job::JobSpec& spec) { return !parents_.dependency_of(spec).empty(); }

  // The scripts that it would submit to a site with Slurm's default limits.
  std::string describe(const std::vector<Job>& jobs) const {
    std::vector<std::string> scripts;
    std::vector<EarlierArray> earlier;
    ParentJobs parents(context_.sweep);
    for (const std::vector<Job>& group : group_by_shape(jobs)) {
      for (std::span<const Job> rest = group; !rest.empty();) {
        const auto part = rest.first(std::min(rest.size(), Site().largest_array * pack_of(rest)));
        const std::string name = fmt::format("array{}", scripts.size());
        scripts.push_back(batch_script({context_.sweep, name, part, waits_of(part, earlier),
                                        parents.dependency_of(*part.front())}));
        earlier.push_back(
            {name, width_of(static_cast<int>(part.size()), part.front()->resources.parallel)});
        rest = rest.subspan(part.size());
      }
    }
    return join(scripts, "\n");
  }

 private:
  static constexpr std::size_t most_dependencies = 100;
  static constexpr int most_arrays_announced = 5;

  static int width_of(int jobs, int parallel) {
    return parallel > 0 ? std::min(jobs, parallel) : jobs;
  }

  static std::size_t pack_of(std::span<const Job> jobs) { return Options::of(*jobs.front()).pack; }

  static Words waits_of(std::span<const Job> jobs, const std::vector<EarlierArray>& earlier) {
    return arrays_to_wait_for(earlier, static_cast<int>(jobs.size()),
                              jobs.front()->resources.parallel);
  }

  // Returns why the remaining jobs must wait, or nothing.
  // Slurm does not say how many more jobs a user may queue, so the size is found by trial.
  std::optional<std::string> submit_group(std::span<const Job> jobs) {
    bool may_grow = std::exchange(was_full_, false);
    std::size_t size = may_grow ? 1 : site_.largest_array;
    const std::size_t pack = pack_of(jobs);
    while (!jobs.empty()) {
      size = std::min({size, (jobs.size() + pack - 1) / pack, site_.largest_array});
      Array array{context_.sweep, random_hex(6), jobs.first(std::min(size * pack, jobs.size()))};
      if (jobs.front()->resources.parallel > 0)
        array.after = waits_of(array.jobs, unfinished_arrays());
      array.parent = parents_.dependency_of(*jobs.front());
      if (array.after.size() > most_dependencies) return "launcher.parallel holds it back";
      if (has_unanswered()) return "Slurm has not answered an earlier submission";
      Submission answer = submit_array(array);
      if (size == 1 && answer.result == Submission::Result::queue_full)
        refuse_if_for_ever(array, answer);
      take_answer(array, answer);
      if (answer.result == Submission::Result::site_full) {
        was_full_ = true;
        return "Slurm takes no more jobs of anybody's, since " + answer.message;
      }
      if (answer.result != Submission::Result::queue_full) {
        if (answer.result == Submission::Result::accepted) was_full_with_no_job_ = false;
        jobs = jobs.subspan(array.jobs.size());
        size *= may_grow ? 2 : 1;
      } else if (size > 1) {
        size /= 2;
        may_grow = false;
      } else {
        was_full_ = true;
        context_.notice(
            "Slurm takes no more jobs for now, so xrun submits the rest as others end: " +
            answer.message);
        return "Slurm's limit on your queued jobs is reached";
      }
    }
    return std::nullopt;
  }

  // Sites shut an account with a limit of 0. The user's last job may also have ended just after the
  // refusal, so it takes two of those to tell.
  void refuse_if_for_ever(const Array& array, Submission& answer) {
    const Options options = Options::of(*array.jobs.front());
    const bool is_shared =
        contains(answer.message, "Grp") || contains(answer.message, "PerAccount");
    const bool has_none = !is_shared && !has_queued_jobs(options.sbatch_value("clusters"),
                                                         options.sbatch_value("account"));
    if (!std::exchange(was_full_with_no_job_, has_none) || !has_none) return;
    answer = {.message = answer.message +
                         ". You have no job queued, so waiting would not help. "
                         "Check launcher.account and launcher.qos"};
  }

  bool has_unanswered() const {
    return std::ranges::any_of(jobs_, [](const auto& entry) {
      return entry.second.handle && !entry.second.is_accepted();
    });
  }

  Submission submit_array(const Array& array) {
    const TaskFiles files{context_.sweep, array.name};
    try {
      std::error_code ignored;  // the write below reports it
      std::filesystem::create_directories(files.endings(), ignored);
      write_atomically(files.script(), batch_script(array));
    } catch (const Error& error) {
      return {.message = error.what()};
    }
    const std::size_t pack = pack_of(array.jobs);
    const std::string user = std::to_string(::getuid());
    std::vector<JobUpdate> updates;
    for (const Job& job : array.jobs) {
      const Handle handle{"", array.name, static_cast<int>(updates.size() / pack), user,
                          site_.cluster};
      jobs_.at(job->index).handle = handle;
      updates.push_back({.index = job->index, .handle = handle.text()});
    }
    context_.report_all(updates);
    return sbatch(sbatch_options(array), files.script());
  }

  void take_answer(const Array& array, const Submission& answer) {
    using enum Submission::Result;
    const std::string refusal = "Slurm refused the job: " + answer.message;
    if (answer.result == refused) context_.notice(refusal);
    const bool has_to_wait = answer.result == queue_full || answer.result == site_full;
    if (has_to_wait) {
      std::filesystem::remove(TaskFiles{context_.sweep, array.name}.script());
    }
    if (answer.result == unknown) {
      context_.notice(fmt::format(
          "sbatch gave no answer ({}), so xrun looks for the job in the queue", answer.message));
    }
    if (answer.result == accepted) {
      if (!answer.message.empty()) context_.notice("sbatch: " + answer.message);
      if (++arrays_announced_ <= most_arrays_announced) {
        context_.notice(
            fmt::format("submitted {} job(s) as Slurm job {}", array.jobs.size(), answer.id));
      }
    }
    const bool is_one_task = array.jobs.size() <= pack_of(array.jobs);
    std::vector<JobUpdate> updates;
    for (const Job& job : array.jobs) {
      std::optional<Handle>& handle = jobs_.at(job->index).handle;
      if (answer.result == accepted && handle) {
        handle->id = is_one_task ? answer.id : fmt::format("{}_{}", answer.id, handle->task);
        updates.push_back({.index = job->index, .handle = handle->text()});
      } else if (has_to_wait) {
        handle.reset();
      } else if (answer.result == refused) {
        jobs_.erase(job->index);
        context_.report_end(job->index, job::failed(refusal));
      }
    }
    context_.report_all(updates);
  }

  std::vector<EarlierArray> unfinished_arrays() const {
    std::map<std::size_t, EarlierArray> by_age;
    for (const auto& [index, tracked] : jobs_) {
      if (!tracked.handle || !tracked.is_accepted()) continue;
      const std::string id = array_id(tracked.handle->id);
      EarlierArray& array = by_age[parse_index(id).value_or(0)];
      array = {id, width_of(array.width + 1, tracked.job->resources.parallel)};
    }
    const auto arrays = std::views::values(by_age);
    return {arrays.begin(), arrays.end()};
  }

  const LauncherContext& context_;
  TrackedJobs& jobs_;
  ParentJobs parents_{context_.sweep};
  Site site_;
  bool was_full_ = false;
  bool was_full_with_no_job_ = false;
  int arrays_announced_ = 0;
};

}  // namespace xrun::launchers::slurm
