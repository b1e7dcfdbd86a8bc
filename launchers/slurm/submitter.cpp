#include "launchers/slurm/submitter.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "launchers/slurm/client.hpp"

namespace xrun::launchers::slurm {
namespace {

constexpr std::size_t most_dependencies = 100;
constexpr int most_arrays_announced = 5;

int width_of(int jobs, int parallel) { return parallel > 0 ? std::min(jobs, parallel) : jobs; }

std::vector<std::string> waits_of(std::span<const Job> jobs,
                                  const std::vector<EarlierArray>& earlier) {
  return arrays_to_wait_for(earlier, static_cast<int>(jobs.size()),
                            jobs.front()->resources.parallel);
}

}  // namespace

void Submitter::submit_waiting() {
  std::vector<Job> waiting;
  for (const auto& [index, tracked] : jobs_) {
    if (!tracked.handle) waiting.push_back(tracked.job);
  }
  if (waiting.empty()) return;
  if (!site_ || site_->cluster.empty()) site_ = read_site();
  const Site site = *site_;
  for (const std::vector<Job>& group : group_by_shape(waiting)) {
    const auto reason = submit_group(group, site);
    if (!reason) continue;
    for (const auto& [index, tracked] : jobs_) {
      if (!tracked.handle) context_.report({.index = index, .detail = *reason});
    }
    return;
  }
}

// Slurm does not say how many more jobs a user may queue, so the size is found by trial.
std::optional<std::string> Submitter::submit_group(std::span<const Job> jobs, const Site& site) {
  bool may_grow = std::exchange(was_full_, false);
  std::size_t size = may_grow ? 1 : site.largest_array;
  while (!jobs.empty()) {
    size = std::min({size, jobs.size(), site.largest_array});
    Array array{context_.sweep, random_hex(6), jobs.first(size)};
    if (jobs.front()->resources.parallel > 0)
      array.after = waits_of(array.jobs, unfinished_arrays());
    if (auto reason = obstacle(array)) return reason;
    const Submission answer = submit_array(array, site);
    take_answer(array, answer);
    if (answer.result != Submission::Result::queue_full) {
      jobs = jobs.subspan(size);
      size *= may_grow ? 2 : 1;
    } else if (size > 1) {
      size /= 2;
      may_grow = false;
    } else {
      was_full_ = true;
      context_.notice("Slurm takes no more jobs for now, so xrun submits the rest as others end: " +
                      answer.message);
      return "Slurm's limit on your queued jobs is reached";
    }
  }
  return std::nullopt;
}

std::optional<std::string> Submitter::obstacle(const Array& array) const {
  if (array.after.size() > most_dependencies) return "launcher.parallel holds it back";
  const bool is_unanswered = std::ranges::any_of(
      jobs_, [](const auto& entry) { return entry.second.handle && !entry.second.is_accepted(); });
  if (is_unanswered) return "Slurm has not answered an earlier submission";
  return std::nullopt;
}

Submission Submitter::submit_array(const Array& array, const Site& site) {
  const TaskFiles files{context_.sweep, array.name};
  try {
    std::error_code ignored;  // the write below reports it
    std::filesystem::create_directories(files.endings(), ignored);
    write_atomically(files.script(), batch_script(array));
  } catch (const Error& error) {
    return {.message = error.what()};
  }
  for (int task = 0; const Job& job : array.jobs) {
    const Handle handle{"", array.name, task++, std::to_string(::getuid()), site.cluster};
    jobs_.at(job->index).handle = handle;
    context_.report({.index = job->index, .handle = handle.text()});
  }
  return sbatch(sbatch_options(array), files.script());
}

void Submitter::take_answer(const Array& array, const Submission& answer) {
  using enum Submission::Result;
  const std::string refusal = "Slurm refused the job: " + answer.message;
  if (answer.result == refused) context_.notice(refusal);
  if (answer.result == queue_full) {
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
  for (const Job& job : array.jobs) {
    std::optional<Handle>& handle = jobs_.at(job->index).handle;
    if (answer.result == accepted && handle) {
      handle->id =
          array.jobs.size() == 1 ? answer.id : fmt::format("{}_{}", answer.id, handle->task);
      context_.report({.index = job->index, .handle = handle->text()});
    } else if (answer.result == queue_full) {
      handle.reset();
    } else if (answer.result == refused) {
      jobs_.erase(job->index);
      context_.report_end(job->index, job::failed(refusal));
    }
  }
}

std::vector<EarlierArray> Submitter::unfinished_arrays() const {
  std::map<std::size_t, EarlierArray> by_age;
  for (const auto& [index, tracked] : jobs_) {
    if (!tracked.handle || !tracked.is_accepted()) continue;
    const std::string id = array_id(tracked.handle->id);
    EarlierArray& array = by_age[parse_index(id).value_or(0)];
    array = {id, width_of(array.width + 1, tracked.job->resources.parallel)};
  }
  std::vector<EarlierArray> arrays;
  arrays.reserve(by_age.size());
  for (auto& [id, array] : by_age) arrays.push_back(std::move(array));
  return arrays;
}

std::string Submitter::describe(const std::vector<Job>& jobs) const {
  std::vector<std::string> scripts;
  std::vector<EarlierArray> earlier;
  for (const std::vector<Job>& group : group_by_shape(jobs)) {
    for (std::span<const Job> rest = group; !rest.empty();) {
      const auto part = rest.first(std::min(rest.size(), Site().largest_array));
      const std::string name = fmt::format("array{}", scripts.size());
      scripts.push_back(batch_script({context_.sweep, name, part, waits_of(part, earlier)}));
      earlier.push_back(
          {name, width_of(static_cast<int>(part.size()), part.front()->resources.parallel)});
      rest = rest.subspan(part.size());
    }
  }
  return join(scripts, "\n");
}

}  // namespace xrun::launchers::slurm
