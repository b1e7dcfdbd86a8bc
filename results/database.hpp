#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/index_file.hpp"
#include "results/ingest.hpp"
#include "results/query.hpp"
#include "results/run_values.hpp"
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

  // Takes in what is new in the files. A damaged sweep or run is left out, and reported on stderr
  // once in the life of this object.
  void refresh();
  // Also reads the sweep's ended jobs again, or just the one with this index.
  void refresh(const job::SweepDir& sweep, std::optional<int> index = {});
  // Takes in the labels and removals that this command has just written.
  void refresh_labels(const job::SweepDir& sweep);
  // Forgets everything, and reads it again.
  void rebuild();

  // Returns the runs oldest first. An empty name stands for all sweeps.
  std::vector<Run> runs(const std::string& sweep = "", std::optional<int> index = {});
  Page<Run> query(const Query& query);
  // Asking for only some columns is far quicker for many runs.
  Page<RunValues> all_values(const Query& query, std::optional<std::span<const Column>> only = {});
  ValueTable values(const Query& query, std::span<const Column> columns);
  // Runs one SELECT over the views of docs/results.md. Anything else is a UsageError.
  ValueTable sql(const std::string& statement);
  // Returns the keys of one sweep. An empty name stands for all sweeps.
  Catalog catalog(const std::string& sweep);
  // Returns the sweeps newest first.
  std::vector<SweepSummary> sweeps();
  // Returns each as SWEEP/INDEX, by its fingerprint.
  std::multimap<std::string, std::string> succeeded_runs();
  // Returns the names that users have given to sweeps.
  std::vector<std::string> sweep_names();
  // Returns the ids of the runs that another run follows or repeats.
  std::set<std::string> parent_ids();
  // Returns the runs that follow or repeat this one, oldest first.
  std::vector<Run> children_of(const std::string& id);
  // There are several only if a sweep has been copied.
  std::vector<Run> runs_with_id(const std::string& id);
  // Returns the sweeps with a job that no driver has seen end, or that was started again by hand.
  std::vector<job::SweepDir> unfinished_sweeps();
  // Takes a run id or the start of one, SWEEP/INDEX, SWEEP/best, a sweep's given name, its folder's
  // name or a part of that, or `last`. Throws a UsageError unless it names exactly one thing.
  Selection select(const std::string& name);
  // Has select() take SWEEP/best by this text of --by, in place of a search's own metric.
  void choose_best_by(std::string by) { best_by_ = std::move(by); }

 private:
  void run_in_place(const std::function<void()>& work);
  void with_recovery(const std::function<void()>& work);
  template <typename Reader>
  auto read(const Reader& reader);
  Catalog known_keys(const std::string& sweep);
  void read_sweeps(bool from_scratch);
  void read_sweep(const job::SweepDir& sweep, Rescan rescan);
  void report_once(const std::string& problem);
  std::vector<std::string> first_column(const char* sql,
                                        const std::optional<std::string>& argument = {});
  std::vector<Run> runs_where(const char* condition, const std::string& argument);
  std::vector<std::string> sweeps_named(const std::string& name);
  Selection select_best(const std::string& name);
  std::string find_sweep(const Path& given);

  Path root_;
  std::string best_by_;
  Index db_;                                // opened on first use
  std::shared_ptr<const Catalog> catalog_;  // read once after each refresh
  std::set<std::string> reported_;
};

// Returns `flag` if it is given, else $XRUN_ROOT, else ./runs, as an absolute path.
Path runs_root(const std::string& flag = "");

// Returns the shell command that starts a run again from its stored config.
std::string repeat_command(const std::string& id, const job::SweepDir& sweep);

}  // namespace xrun::results
