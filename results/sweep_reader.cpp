#include "results/sweep_reader.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "base/host.hpp"
#include "base/text.hpp"
#include "job/code/version.hpp"
#include "job/metrics/reader.hpp"
#include "job/secrets.hpp"
#include "results/curves/summaries.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::results {
namespace {

Run run_of_spec(job::JobSpec spec) {
  return {.id = spec.id,
          .launcher = spec.launcher,
          .overrides = std::move(spec.overrides),
          .swept = std::move(spec.swept),
          .commit = spec.code.commit,
          .fingerprint = spec.fingerprint,
          .is_local = spec.is_local(),
          .parent = spec.parent ? spec.parent->id : "",
          .choices = group_choices(spec.recipe.composition)};
}

// Returns where an imported run's files are. A folder that holds another run by now is not read.
job::JobDir folder_of_imported(const job::SweepDir& sweep, int index,
                               std::vector<std::string>& notices) {
  const std::optional<job::Origin> origin = job::Origin::read(sweep, index);
  if (!origin) throw Error(sweep.origin(index).string() + " is missing");
  if (!origin->problem.empty()) notices.push_back(origin->problem);
  if (origin->is_intact()) return {origin->folder};
  notices.push_back(
      fmt::format("its original is gone from {}. If it was moved, import it from its new place.",
                  origin->folder.string()));
  return sweep.job(index);
}

void set_state(Run& run, const job::Outcome& state, const job::History& history) {
  const job::Attempt last = history.attempts.empty() ? job::Attempt() : history.attempts.back();
  run.status = state.status;
  run.failure = state.failure;
  run.exit_code = state.exit_code();
  run.attempts = static_cast<int>(history.attempts.size());
  run.ranks = last.ranks;
  run.started = run.attempts > 0 ? std::optional(history.attempts.front().started) : std::nullopt;
  run.ended = job::has_ended(state.status) ? last.ended : std::nullopt;
}

// Returns a notice if the job's logs are shorter than when it ended.
std::string missing_metrics(const job::JobDir& dir, const job::History& history) {
  if (!history.outcome || size_of(dir.metrics()) >= history.metrics_bytes) return "";
  const std::uint64_t size = job::size_of_metrics(dir);
  if (size >= history.metrics_bytes) return "";
  return fmt::format("metrics are missing: its logs had {} bytes when it ended, and now have {}",
                     history.metrics_bytes, size);
}

// Missing logs are waited for during an hour. They may also have been deleted, or left out of a
// copy.
bool may_still_arrive(const job::JobDir& dir) {
  constexpr std::time_t longest_wait = 3600;
  struct stat events{};
  return ::stat(dir.events().c_str(), &events) == 0 &&
         std::time(nullptr) - events.st_ctime < longest_wait;
}

}  // namespace

SweepReader::SweepReader(job::SweepDir dir, job::SweepManifest manifest, ConfigCache& configs)
    : dir_(std::move(dir)),
      manifest_(std::move(manifest)),
      configs_(configs),
      records_(dir_, manifest_.jobs),
      labels_(read_labels(dir_, manifest_.jobs)),
      is_abandoned_(::access(dir_.path.c_str(), W_OK) != 0 && !is_locked(dir_.lock())) {
  for (const Labels& labels : labels_) revisions_.push_back(labels.changes);
  for (const int index : records_.refresh()) ++revisions_[index];
}

void SweepReader::read(RunUpdate& update) const {
  try {
    read_files(update);
  } catch (const Error& error) {
    update = {.index = update.index,
              .notice = fmt::format("left out the run {}/{}: {}", dir_.name(), update.index,
                                    error.what())};
  }
}

void SweepReader::read_files(RunUpdate& update) const {
  const int index = update.index;
  std::optional<ParsedConfig> config;
  if (!update.row) {
    const Path file = dir_.spec(index);
    job::JobSpec spec = job::read_masked_spec(file);
    config = configs_.parse(spec.config, file);
    Run& run = update.row.emplace(RunRow{run_of_spec(std::move(spec))}).run;
    run.sweep = dir_.name();
    run.index = index;
    run.config = std::move(config->json);
  }
  auto& [run, read] = *update.row;
  const ReadState before = read;
  std::vector<std::string> notices;
  const job::JobDir dir =
      run.is_imported() ? folder_of_imported(dir_, index, notices) : dir_.readable(index);
  const bool has_moved = std::exchange(run.dir, dir.path) != dir.path;
  if (has_moved) {
    run.summaries.clear();
    read.cursor.clear();
  }

  // The events are read before the metrics, since a job writes its metrics before it records its
  // end.
  const std::uint64_t events_size = size_of(dir.events());
  const job::DriverRecord& record = records_[index];
  const job::History history = run.is_imported() ? job::History() : job::read_history(dir);
  job::Outcome state = job::current_state(record, history);
  // A job's own files may still be on their way, in a copy or through a network's cache.
  const bool lacks_events = std::cmp_less(history.attempts.size(), record.attempts) &&
                            ::access(dir.path.c_str(), F_OK) == 0;
  const std::string missing = dir.path == dir_.job(index).path ? missing_metrics(dir, history) : "";
  const bool lacks_metrics = !missing.empty() && may_still_arrive(dir);
  read.is_settled =
      record.outcome && job::has_ended(state.status) && !lacks_events && !lacks_metrics;
  if (!job::has_ended(state.status)) state = state_without_driver(state, history, update);
  run.notices = update_summaries(dir, run.summaries, read.cursor, &history);
  run.notices.insert(run.notices.begin(), notices.begin(), notices.end());
  if (!missing.empty()) run.notices.push_back(missing);
  const job::CodeRecord code = job::CodeRecord::read(dir);
  std::ranges::copy(code.notices(), std::back_inserter(run.notices));
  if (code.version) run.commit = code.version->commit;

  read.revision = revisions_[index];
  read.stamp = fmt::format("{} {} {} {} {}", read.revision, events_size, read.is_settled,
                           job::status_name(state.status), join(run.notices, ""));
  if (read.stamp == before.stamp && read.cursor == before.cursor && !has_moved) return;
  if (history.settled && !history.settled->config.empty()) {
    config = configs_.parse(history.settled->config, dir.events());
    run.config = std::move(config->json);
  }
  set_state(run, state, history);
  run.tags.assign(labels_[index].tags.begin(), labels_[index].tags.end());
  run.note = labels_[index].note;
  run.sweep_name = labels_[index].sweep_name;
  update.values.emplace(run, config ? std::move(config->values) : config_values(run.config));
}

// No driver will record the end of a job that was run again by hand, or of a job in an abandoned
// sweep. If it ran on this machine, the lock on its lease tells whether it is alive.
job::Outcome SweepReader::state_without_driver(const job::Outcome& state,
                                               const job::History& history,
                                               RunUpdate& update) const {
  const Run& run = update.row->run;
  const bool is_by_hand = is_finished(run.index);
  if (!is_by_hand && !is_abandoned_) return state;
  const bool has_ranks = !history.attempts.empty() && !history.attempts.back().ranks.empty();
  const std::string& host = has_ranks ? history.attempts.back().ranks[0].host : manifest_.host;
  const bool is_final = is_by_hand || run.is_local;  // no scheduler starts it again
  if (is_final && host == host_name()) {
    const job::JobDir dir{run.dir};
    if (is_locked(dir.lease())) return state;
    return job::read_history(dir).outcome.value_or(
        job::Outcome{job::Status::lost, true, job::Failure{"it ended and left no word of how"}});
  }
  if (is_by_hand) return history.outcome.value_or(state);
  update.notice = fmt::format(
      "sweep {} is read-only, so its unfinished jobs are shown as last recorded", dir_.name());
  return state;
}

}  // namespace xrun::results
