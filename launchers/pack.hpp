#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "launchers/builtin.hpp"

// `launcher.pack`: one allocation or pod that works through several jobs.
namespace xrun::launchers {

// Reads that setting. It is 1 if the options lack it.
int pack_size(const config::Value& options);
// Throws a UsageError unless such a job can be in a pack.
void check_packable(const job::JobSpec& spec);
// Returns how many such jobs this many cores may run at once.
int jobs_on_cores(const job::Resources& each, int cores);

// A failed write is only told on stderr, since the scheduler can still tell the outcome.
void write_outcome(const Path& file, const job::Outcome& outcome);
// Returns nothing if the file is missing or damaged.
std::optional<job::Outcome> read_outcome(const Path& file);

// What lasts when a pack is interrupted and runs again.
struct PackFiles {
  Path stem;

  // How a job ended, once none of its processes is left and it is not to run again.
  Path ending(int index) const { return stem.string() + "." + std::to_string(index); }
  Path cancellations() const { return stem.string() + ".cancel"; }
  void cancel(int index, bool at_once) const;
};

// Runs the jobs that have no ending yet, as the local launcher would.
class Pack {
 public:
  struct Plan {
    job::SweepDir specs;
    std::vector<int> jobs;
    PackFiles files;
    int side_by_side = 1;  // the GPUs may allow fewer
  };
  // Is called when a job starts, and when it has ended for good.
  using Observer = std::function<void(const JobUpdate&)>;

  // SIGTERM stops the jobs gently, and SIGQUIT at once.
  Pack(EventLoop& loop, Plan plan, Observer observer);

  // Returns when no job runs, and says whether all have ended for good.
  bool run();
  // Cuts off the unfinished jobs.
  void stop(bool at_once);

 private:
  Job as_local(job::JobSpec spec) const;
  void read_cancellations();
  void on_update(JobUpdate update);

  EventLoop& loop_;
  Plan plan_;
  Observer observer_;
  std::unique_ptr<Launcher> launcher_;
  std::set<int> unfinished_;
  std::set<int> started_;
  std::set<int> cancelled_;
  std::uint64_t cancellations_read_ = 0;
  bool is_stopping_ = false;
  bool is_cut_off_ = false;
  std::vector<EventLoop::Watch> watches_;
};

}  // namespace xrun::launchers
