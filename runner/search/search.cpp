#include "runner/search/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <boost/scope/scope_exit.hpp>
#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using job::Status;

constexpr int failures_before_giving_up = 5;
constexpr int slots_on_a_cluster = 8;

// Returns how many trials run at once. A trial is drawn only when it can start, so that the sampler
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
      slots_(slots_for(settings_, first_, driver)) {
  if (settings_.sweeper != job::Sweeper::grid) {
    blueprint_ = Blueprint::parse(read_file(dir_.blueprint()).value_or(""), dir_.blueprint());
    sampler_ = make_sampler(settings_, blueprint_->space());
  }
  for (int index = 0; index < driver_.manifest().jobs; ++index) {
    add_trial(sampler_ ? job::read_spec(dir_.spec(index)).swept : Overrides());
    const auto& outcome = driver_.record_of(index).outcome;
    if (!outcome) continue;
    trials_.back().read(dir_.readable(index), names_seen_);
    tell_result(index, outcome->status);
  }
  driver.set_observer(this);
  advance_timer_ = loop_.after(Seconds(0), [this] { advance(); });
  if (pruner_) prune_timer_ = loop_.every(Seconds(0.1), [this] { prune_running_trials(); });
}

void Search::add_trial(Overrides swept) {
  const int index = static_cast<int>(trials_.size());
  trials_.emplace_back(Objective(settings_), pruner_.get());
  swept_.push_back(std::move(swept));
  tell_result(index, Status::running);
}

void Search::tell_result(int index, Status status) {
  if (job::has_ended(status)) trials_[index].close();
  const bool counts = status == Status::succeeded || status == Status::pruned;
  if (sampler_) sampler_->tell(index, swept_[index], counts ? trials_[index].result() : Result());
}

void Search::on_concluding(int index, job::Outcome& outcome) {
  Trial& trial = trials_.at(index);
  trial.read(dir_.readable(index), names_seen_);
  if (outcome.status == Status::succeeded && !settings_.metric.empty() &&
      std::isnan(trial.result().loss)) {
    outcome = {Status::failed, false, job::Failure{.reason = why_unscored(trial), .exit_code = 0}};
  }
  tell_result(index, outcome.status);
  if (driver_.manifest().fail_fast && outcome.status == Status::failed) set_halted(true);
  advance_timer_ = loop_.after(Seconds(0), [this] { advance(); });
}

std::string Search::why_unscored(const Trial& trial) const {
  if (trial.has_reported()) return fmt::format("its {} is not a finite number", settings_.metric);
  std::string text = fmt::format("it never reported sweeper.metric '{}'; ", settings_.metric);
  text += names_seen_.empty()
              ? "no metric at all was seen"
              : fmt::format("the metrics seen are {}", fmt::join(names_seen_, ", "));
  if (first_.recipe.kind == job::ProgramKind::script) {
    text +=
        ". xrun cannot see a Python function's return value: have a CSV or TensorBoard logger "
        "report it (such as logger=csv)";
  }
  return text;
}

void Search::prune_running_trials() {
  for (const int index : driver_.unfinished()) {
    const job::DriverRecord& record = driver_.record_of(index);
    if (record.handle.empty() || record.stopping || record.outcome) continue;
    Trial& trial = trials_.at(index);
    trial.read(dir_.readable(index), names_seen_);
    if (!trial.is_pruned()) continue;
    driver_.stop({index}, Status::pruned,
                 fmt::format("pruned by {} at report {} of {}", settings_.pruner,
                             trial.result().pruned_at, settings_.metric));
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
  return is_active_ && !settings_.halted && std::ssize(trials_) < settings_.trials;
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
  int failures = 0;
  for (int index = 0; index < std::ssize(trials_); ++index) {
    const auto& outcome = driver_.record_of(index).outcome;
    const Status status = outcome ? outcome->status : Status::running;
    if (status == Status::succeeded || status == Status::pruned) return false;
    // The user asked for every job of a grid, so only a metric that matches nothing stops it.
    if (!sampler_ && trials_[index].has_reported()) return false;
    // A trial that still runs may be the first good one, because bad ones tend to end sooner.
    if (!outcome && index < failures_before_giving_up) return false;
    failures += status == Status::failed ? 1 : 0;
  }
  return failures >= failures_before_giving_up;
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
      Overrides swept = sampler_->ask(trials_.size());
      jobs.push_back(plan_->extend(blueprint_->compose(plan_->task(), swept), swept));
      add_trial(std::move(swept));
    }
  } catch (const Error& error) {
    driver_.tell_once(fmt::format("the search stops, since trial {} cannot be made: {}",
                                  trials_.size(), error.what()));
    is_active_ = false;
  }
  if (!jobs.empty()) driver_.add(jobs);
}

void Search::set_halted(bool halted) {
  settings_.halted = halted;
  driver_.store_search(settings_);
}

}  // namespace xrun::runner
