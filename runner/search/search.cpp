#include "runner/search/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include <boost/scope/scope_exit.hpp>
#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using job::Status;
using job::operator+;

constexpr int failures_before_giving_up = 5;
constexpr int slots_on_a_cluster = 8;

// Returns how many jobs run at once. A trial is drawn only when it can start, so that the sampler
// has as many results as possible.
int slots_for(const job::SearchSettings& search, const job::JobSpec& trial, Driver& driver) {
  const int asked = trial.resources.parallel > 0 ? trial.resources.parallel : search.parallel;
  if (!trial.is_local()) return asked > 0 ? asked : slots_on_a_cluster;
  const int fitting = std::max(1, driver.launcher_of(trial).jobs_that_fit(trial.resources));
  return asked > 0 && (asked < fitting || trial.resources.cpus_per_proc == 0) ? asked : fitting;
}

// Gives this process the variables, and leaves its former values in their place.
void swap_into_environment(Variables& variables) {
  for (auto& [name, other] : variables) {
    const char* value = std::getenv(name.c_str());
    auto own = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
    other ? ::setenv(name.c_str(), other->c_str(), 1) : ::unsetenv(name.c_str());
    other = std::move(own);
  }
}

}  // namespace

Search::Search(EventLoop& loop, Driver& driver, job::SweepDir dir, bool is_new)
    : loop_(loop),
      driver_(driver),
      dir_(std::move(dir)),
      settings_(driver.manifest().search.value()),
      first_(job::read_spec(dir_.spec(0))),
      is_active_(is_new || !first_.is_local()),
      pruner_(make_pruner(settings_)),
      sorter_(settings_.average_over),
      slots_(slots_for(settings_, first_, driver)) {
  if (settings_.sweeper != job::Sweeper::grid) {
    blueprint_ = Blueprint::parse(read_file(dir_.blueprint()).value_or(""), dir_.blueprint());
    sampler_ = blueprint_->sampler(settings_);
  }
  const bool needs_swept = sampler_ || !settings_.average_over.empty();
  for (int index = 0; index < driver_.manifest().jobs; ++index) {
    add_job(needs_swept ? job::read_spec(dir_.spec(index)).swept : Overrides());
    const auto& outcome = driver_.record_of(index).outcome;
    if (!outcome) continue;
    read_job(index);
    end_job(index, outcome->status);
  }
  driver.set_observer(this);
  advance_timer_ = loop_.after(Seconds(0), [this] { advance(); });
  if (pruner_) prune_timer_ = loop_.every(Seconds(0.1), [this] { prune_running_trials(); });
}

void Search::add_job(const Overrides& swept) {
  const std::size_t number = sorter_.add(swept);
  if (number == trials_.size()) {
    trials_.emplace_back(settings_, pruner_.get());
    drawn_.push_back(sorter_.shared(swept));
    made_.push_back(0);
    if (sampler_) sampler_->tell(number, drawn_.back(), Result());
  }
  places_.push_back({number, made_[number]++});
}

void Search::read_job(int index) {
  trial_of(index).read(dir_.readable(index), names_seen_, places_[index].repeat);
}

void Search::end_job(int index, Status status) {
  const auto [number, repeat] = places_.at(index);
  Trial& trial = trials_[number];
  trial.end(repeat, status);
  if (sampler_)
    sampler_->tell(number, drawn_[number], trial.is_complete() ? trial.result() : Result());
}

void Search::on_concluding(int index, job::Outcome& outcome) {
  read_job(index);
  const auto gap = trial_of(index).gap_in(places_[index].repeat);
  if (outcome.status == Status::succeeded && gap)
    outcome = {Status::failed, false, job::Failure{.reason = why_unscored(*gap), .exit_code = 0}};
  end_job(index, outcome.status);
  if (driver_.manifest().fail_fast && outcome.status == Status::failed) set_halted(true);
  advance_timer_ = loop_.after(Seconds(0), [this] { advance(); });
}

std::string Search::why_unscored(const Trial::Gap& gap) const {
  if (gap.was_reported) return fmt::format("its {} is not a finite number", gap.metric);
  std::string text = fmt::format("it never reported sweeper.metric '{}'; ", gap.metric);
  text += names_seen_.empty()
              ? "no metric at all was seen"
              : fmt::format("the metrics seen are {}", fmt::join(names_seen_, ", "));
  return text;
}

void Search::prune_running_trials() {
  for (const int index : driver_.unfinished()) {
    const job::DriverRecord& record = driver_.record_of(index);
    if (!record.handle.empty() && !record.stopping && !record.outcome) read_job(index);
  }
  stop_pruned_jobs();
}

void Search::stop_pruned_jobs() {
  std::map<std::size_t, std::vector<int>> by_trial;
  for (const int index : driver_.unfinished()) {
    if (trial_of(index).is_pruned() && !driver_.record_of(index).stopping)
      by_trial[places_[index].trial].push_back(index);
  }
  for (const auto& [number, jobs] : by_trial) {
    const Trial& trial = trials_[number];
    driver_.stop(
        jobs, Status::pruned,
        fmt::format("pruned by {} at report {} of {}{}", settings_.pruner, trial.result().pruned_at,
                    settings_.metric, trial.has_diverged() ? ", which was NaN" : ""));
  }
}

void Search::on_request(const Request& request) {
  const bool resumes = request.action == Request::Action::resume;
  if (sampler_ && request.trials > 0) settings_.trials = request.trials;
  set_halted(!resumes);
  is_active_ = is_active_ || resumes;
  start_trials();
}

bool Search::has_more_to_start() const {
  return is_active_ && !settings_.halted &&
         settings_.jobs_left(static_cast<int>(places_.size())) > 0;
}

void Search::advance() {
  if (!is_active_ || settings_.halted) return;
  if (!first_trials_all_failed()) return start_trials();
  driver_.tell_once(
      fmt::format("the search stops, since its first {} trials all failed. Metrics seen: {}",
                  failures_before_giving_up,
                  names_seen_.empty() ? "none" : fmt::to_string(fmt::join(names_seen_, ", "))));
  set_halted(true);
  driver_.stop(driver_.unfinished(), Status::cancelled,
               "stopped, since the first trials all failed");
}

bool Search::first_trials_all_failed() const {
  // The user asked for every job of a grid, so only a metric that matches nothing stops it.
  if (!sampler_ && settings_.metric.empty()) return false;
  const int enough = failures_before_giving_up * (sampler_ ? settings_.repeats : 1);
  int failures = 0;
  for (int index = 0; index < std::ssize(places_); ++index) {
    const auto& outcome = driver_.record_of(index).outcome;
    const Status status = outcome ? outcome->status : Status::running;
    if (status == Status::succeeded || status == Status::pruned) return false;
    if (!sampler_ && trials_[places_[index].trial].has_reported()) return false;
    // A trial that still runs may be the first good one, because bad ones tend to end sooner.
    if (!outcome && index < enough) return false;
    failures += status == Status::failed ? 1 : 0;
  }
  return failures >= enough;
}

// Returns the next repeat of the latest trial or, if that has all of them, the first of a new one.
Overrides Search::next_swept() {
  const std::vector<Overrides>& repeats = blueprint_->space().repeats;
  if (!made_.empty() && made_.back() < repeats.size()) return drawn_.back() + repeats[made_.back()];
  return sampler_->ask(trials_.size()) + repeats.front();
}

void Search::start_trials() {
  std::vector<launchers::Job> jobs;
  try {
    const auto running = std::ssize(driver_.unfinished());
    while (has_more_to_start() && running + std::ssize(jobs) < slots_) {
      if (!plan_) plan_.emplace(dir_, driver_.manifest(), first_);
      Variables variables = blueprint_->variables();
      swap_into_environment(variables);
      const boost::scope::scope_exit restore([&] { swap_into_environment(variables); });
      const Overrides swept = next_swept();
      jobs.push_back(plan_->extend(blueprint_->compose(plan_->task(), swept), swept));
      add_job(swept);
    }
  } catch (const Error& error) {
    driver_.tell_once(fmt::format("the search stops, since job {} cannot be made: {}",
                                  places_.size(), error.what()));
    is_active_ = false;
  }
  if (jobs.empty()) return;
  driver_.add(jobs);
  stop_pruned_jobs();  // a trial may be pruned before its last repeat is made
}

void Search::set_halted(bool halted) {
  settings_.halted = halted;
  driver_.store_search(settings_);
}

}  // namespace xrun::runner
