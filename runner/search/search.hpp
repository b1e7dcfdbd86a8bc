#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "job/repeats.hpp"
#include "runner/driver/driver.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/trial.hpp"

namespace xrun::runner {

// The part of a driver that runs a search. It scores and prunes trials, and makes the next one when
// a slot is free. It keeps no state of its own on disk, but reads past results from the jobs'
// files.
class Search : public Driver::Observer {
 public:
  // A search on a cluster goes on under any driver. A local search ends with the command that
  // ran it, so unless it `is_new` it waits to be resumed.
  Search(EventLoop& loop, Driver& driver, job::SweepDir dir, bool is_new);

  // Tells the search that this command is ending. A local search then starts no more trials.
  void interrupt() { is_active_ = !first_.is_local(); }

  void on_concluding(int index, job::Outcome& outcome) override;
  void on_request(const Request& request) override;
  bool has_more_to_start() const override;

 private:
  // A job's trial, and which of its repeats it is.
  struct Place {
    std::size_t trial = 0;
    std::size_t repeat = 0;
  };

  void add_job(const Overrides& swept);
  Trial& trial_of(int index) { return trials_[places_.at(index).trial]; }
  void read_job(int index);
  void end_job(int index, job::Status status);
  std::string why_unscored(const Trial::Gap& gap) const;
  void prune_running_trials();
  void stop_pruned_jobs();
  void advance();
  bool first_trials_all_failed() const;
  Overrides next_swept();
  void start_trials();
  void set_halted(bool halted);

  EventLoop& loop_;
  Driver& driver_;
  job::SweepDir dir_;
  job::SearchSettings settings_;
  job::JobSpec first_;
  bool is_active_;
  std::optional<Blueprint> blueprint_;
  std::optional<Plan> plan_;
  std::unique_ptr<Sampler> sampler_;  // null for a grid
  std::unique_ptr<Pruner> pruner_;    // null if the search does not prune
  job::RepeatSorter sorter_;
  std::deque<Trial> trials_;
  std::vector<Overrides> drawn_;   // for each trial, without the averaged keys
  std::vector<std::size_t> made_;  // for each trial, how many of its jobs there are
  std::vector<Place> places_;      // for each job
  std::set<std::string> names_seen_;
  int slots_ = 1;
  EventLoop::Watch prune_timer_;
  EventLoop::Watch advance_timer_;
};

}  // namespace xrun::runner
