#include "runner/sweep/done_jobs.hpp"

#include <algorithm>

#include "job/code/version.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {

DoneJobs::DoneJobs(results::RunDatabase& database, Path root)
    : root_(std::move(root)), runs_(database.succeeded_runs()) {}

bool DoneJobs::take_match(const job::JobSpec& job) {
  // A run that does not match one job matches no other with its fingerprint.
  while (const auto run = runs_.extract(job.fingerprint)) {
    const Path name = run.mapped();
    try {
      if (has_same_inputs({root_ / name.parent_path()}, std::stoi(name.filename()), job))
        return true;
    } catch (const Error&) {
      continue;  // what a damaged run has read is not known
    }
  }
  return false;
}

bool DoneJobs::is_unchanged(const std::string& file, const std::string& version) {
  const auto [entry, is_new] = unchanged_.try_emplace({file, version});
  if (is_new) entry->second = job::version_of(file, version) == version;
  return entry->second;
}

bool DoneJobs::has_same_inputs(const job::SweepDir& sweep, int index, const job::JobSpec& job) {
  job::CodeRecord record = job::CodeRecord::read(sweep.job(index));
  if (record.version || record.is_unseen || !record.changed.empty()) return false;
  const auto is_as_it_was = [this](const auto& input) {
    return is_unchanged(input.first, input.second);
  };
  if (!std::ranges::all_of(job::read_spec(sweep.spec(index)).code.named, is_as_it_was) ||
      !std::ranges::all_of(record.inputs, is_as_it_was))
    return false;
  const auto [entry, is_new] = secrets_.try_emplace(sweep.name());
  if (is_new) entry->second = job::SweepSecrets::read(sweep.secrets());
  auto& digests = entry->second.digests;
  return std::ranges::all_of(job::secret_variables(job), [&](const auto& variable) {
    return digests[variable.first] == job::SweepSecrets::digest_of(variable.first);
  });
}

}  // namespace xrun::runner
