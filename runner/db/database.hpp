#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job/layout.hpp"
#include "runner/db/columns.hpp"
#include "runner/db/query.hpp"
#include "runner/db/run.hpp"

namespace SQLite {
class Database;
}

namespace xrun::runner {

// What a RUN on the command line names: a sweep, or one job of it.
struct Selection {
  job::SweepDir sweep;
  std::optional<int> index;
};

// The index of a root of runs. It holds nothing that the files do not, so one that is damaged or
// of another version is made anew. Any number of commands may use it at once.
class RunDatabase {
 public:
  explicit RunDatabase(job::Path root);
  RunDatabase(const RunDatabase&) = delete;
  RunDatabase& operator=(const RunDatabase&) = delete;
  ~RunDatabase();

  // Takes in what is new in the files. A damaged sweep or run is reported on stderr and left out.
  void refresh();
  void refresh(const job::SweepDir& sweep);
  // Forgets everything, and reads it again.
  void rebuild();

  // Oldest first. An empty name stands for all sweeps.
  std::vector<Run> runs(const std::string& sweep = "", std::optional<int> index = {});
  Page query(const Query& query);
  Catalog catalog();
  // Newest first.
  std::vector<SweepSummary> sweeps();
  std::set<std::string> succeeded_fingerprints();
  // Those with a job that no driver has seen end.
  std::vector<job::SweepDir> unfinished_sweeps();
  // Takes a run id or the start of one, SWEEP/INDEX, a sweep's name or a part of it, or `last`.
  // Throws a UsageError unless it names exactly one thing.
  Selection select(const std::string& name);

 private:
  std::string find_sweep(const std::string& name);

  job::Path root_;
  std::unique_ptr<SQLite::Database> db_;
};

// `flag` if it is given, else $XRUN_ROOT, else ./runs; absolute.
job::Path runs_root(const std::string& flag = "");

}  // namespace xrun::runner
