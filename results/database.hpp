#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/columns.hpp"
#include "results/query.hpp"
#include "results/run.hpp"
#include "results/run_values.hpp"
#include "results/sqlite.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

// What a RUN on the command line names: a sweep, or one job of it.
struct Selection {
  job::SweepDir sweep;
  std::optional<int> index;
};

// The index of a root of runs. It holds nothing that the files do not, so any call that finds it
// damaged or of another version makes it anew. Any number of these may use one root at once, but
// each is for one thread at a time.
class RunDatabase {
 public:
  explicit RunDatabase(Path root);
  RunDatabase(const RunDatabase&) = delete;
  RunDatabase& operator=(const RunDatabase&) = delete;
  ~RunDatabase();

  // Takes in what is new in the files. A damaged sweep or run is left out, and reported on stderr
  // once in the life of this object.
  void refresh();
  // Also looks again at the jobs that had ended, or at this one of them.
  void refresh(const job::SweepDir& sweep, std::optional<int> index = {});
  // Forgets everything, and reads it again.
  void rebuild();

  // Oldest first. An empty name stands for all sweeps.
  std::vector<Run> runs(const std::string& sweep = "", std::optional<int> index = {});
  Page<Run> query(const Query& query);
  Page<RunValues> all_values(const Query& query);
  // Only these values of the runs, which is far quicker for many.
  ValueTable values(const Query& query, std::span<const Column> columns);
  // Runs one SELECT over the views of docs/results.md. Anything else is a UsageError.
  ValueTable sql(const std::string& statement);
  // Of one sweep, or with an empty name of all.
  Catalog catalog(const std::string& sweep);
  // Newest first.
  std::vector<SweepSummary> sweeps();
  std::set<std::string> succeeded_fingerprints();
  // Those with a job that no driver has seen end, or that was started again by hand.
  std::vector<job::SweepDir> unfinished_sweeps();
  // Takes a run id or the start of one, SWEEP/INDEX, a sweep's name or a part of it, or `last`.
  // Throws a UsageError unless it names exactly one thing.
  Selection select(const std::string& name);

 private:
  void attempt(const std::function<void()>& work);
  void with_recovery(const std::function<void()>& work);
  template <typename Question>
  auto ask(const Question& question);
  Catalog known_keys(const std::string& sweep);
  void read_sweeps(bool afresh);
  void report_once(const std::string& problem);
  std::vector<std::string> first_column(const char* sql,
                                        const std::optional<std::string>& argument = {});
  std::string find_sweep(const Path& given);

  Path root_;
  std::unique_ptr<sqlite::Connection> db_;  // opened on first use
  std::shared_ptr<const Catalog> catalog_;  // read once after each refresh
  std::set<std::string> reported_;
};

// `flag` if it is given, else $XRUN_ROOT, else ./runs; absolute.
Path runs_root(const std::string& flag = "");

// The shell command that starts a run anew from its stored config, as it would be typed here.
std::string repeat_command(const std::string& id, const job::SweepDir& sweep);

}  // namespace xrun::results
