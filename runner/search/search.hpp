#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "runner/driver/driver.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/trial.hpp"
#include "runner/sweep/plan.hpp"

namespace xrun::runner {

// The sweeper of a search other than a grid.
std::unique_ptr<Sweeper> make_sampler(const job::SearchSettings& search, Space space);

// The part of a driver that runs a search: it scores and prunes trials, and makes the next one when
// a slot is free. It keeps no state of its own on disk, and gets its past from the jobs' files.
class Search : public Driver::Observer {
 public:
  // A search on a cluster goes on under any driver. A local one ended with the command that ran
  // it, so unless it `is_new` it waits to be resumed.
  Search(EventLoop& loop, Driver& driver, job::SweepDir dir, bool is_new);

  // This command is ending, and with it a local search.
  void interrupt() { goes_on_ = !first_.is_local(); }

  void on_concluding(int index, job::Outcome& outcome) override;
  void on_request(const Request& request) override;
  bool has_more_to_start() const override;

 private:
  void recall_trials();
  void note_started(Overrides swept);
  void tell_result(int index, job::Status status);
  std::string why_unscored(const Trial& trial) const;
  void watch_running_trials();
  void act();
  bool is_hopeless() const;
  void start_trials();
  void set_halted(bool halted);

  EventLoop& loop_;
  Driver& driver_;
  job::SweepDir dir_;
  job::SearchSettings settings_;
  job::JobSpec first_;
  bool goes_on_;
  std::optional<Blueprint> blueprint_;
  std::optional<Plan> plan_;
  std::unique_ptr<Sweeper> sampler_;
  Pruner pruner_;
  std::deque<Trial> trials_;
  std::vector<Overrides> swept_;
  std::set<std::string> names_seen_;
  int slots_ = 1;
  EventLoop::Watch watching_;
  EventLoop::Watch acting_;
};

}  // namespace xrun::runner
