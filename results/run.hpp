#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/imported.hpp"
#include "job/metrics/point.hpp"
#include "job/metrics/series.hpp"
#include "results/group_choices.hpp"
#include "xrun/config/value.hpp"
#include "xrun/job/events.hpp"

namespace xrun::results {

using MetricSummaries = job::ByKey<job::SeriesSummary>;

// A row of the run database. The table in run.cpp says how each member is stored and shown.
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
  std::vector<std::string> notices;  // on what its record lacks, or had to guess
  std::string fingerprint;           // as in job::JobSpec
  bool is_local = false;             // as in job::JobSpec
  std::string sweep_name;            // the one that the user has given, if any
  std::string parent;                // the id of the run that it follows or repeats, if any
  GroupChoices choices;

  std::string name() const { return sweep + "/" + std::to_string(index); }
  bool is_imported() const { return launcher == job::imported_launcher; }
};

// Returns the line of `xrun ls --json`, or with details that of `xrun show --json`.
std::string to_json_line(const Run& run, bool with_details);

// One fact about a run. The table of these fields defines the columns of the index, xrun's own keys
// in filters and lists, and the JSON output. To add a field, add a member to Run, fill it in
// sweep_reader.cpp, and add a line to the table in run.cpp.
struct RunField {
  // Converts a member of Run to and from its column in the index.
  struct Storage {
    const char* type = "";  // in SQL
    config::Value (*save)(const Run&) = nullptr;
    void (*load)(Run&, const config::Value&) = nullptr;
  };

  std::string_view name;
  Storage storage;                             // empty if the field is computed from others
  config::Value (*key)(const Run&) = nullptr;  // null if the field is no key of `xrun ls`
  std::string (*json)(const Run&) = nullptr;   // null if the JSON output leaves it out
  bool is_detail = false;                      // whether only `xrun show --json` has it
};

std::span<const RunField> run_fields();
// Returns the SQL names of the fields that are stored, with commas between them.
std::string field_columns(bool with_types = false);

}  // namespace xrun::results
