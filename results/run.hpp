#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/metrics/series.hpp"
#include "xrun/job/events.hpp"

namespace xrun::results {

// The database does not store SeriesSummary::restarts, so it is 0 in a summary from there.
using MetricSummaries = job::ByKey<job::SeriesSummary>;

// A row of the run database. The table in run_fields.cpp says how each member is stored and shown.
struct Run {
  std::string id;
  std::string sweep;
  int index = 0;
  job::Status status = job::Status::queued;
  std::string launcher;
  Path dir;  // absolute: where its files can be read
  std::vector<std::string> overrides;
  std::vector<std::string> swept;
  std::string config;  // JSON
  int attempts = 0;
  std::optional<int> exit_code;
  std::optional<job::Failure> failure;
  std::vector<job::RankRecord> ranks;  // of the last attempt
  std::optional<double> started;
  std::optional<double> ended;
  MetricSummaries summaries;
  std::string commit;  // empty outside a git checkout
  std::vector<std::string> tags;
  std::string note;
  std::string fingerprint;  // as in job::JobSpec
  bool is_local = false;    // as in job::JobSpec

  std::string name() const { return sweep + "/" + std::to_string(index); }
};

// Returns the line of `xrun ls --json`, or with details that of `xrun show --json`.
std::string to_json_line(const Run& run, bool with_details);

}  // namespace xrun::results
