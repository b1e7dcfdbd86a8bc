#include "runner/search/trial.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

bool counts(job::Status status) {
  return status == job::Status::succeeded || status == job::Status::pruned;
}

}  // namespace

Trial::Trial(const job::SearchSettings& search, Pruner* pruner)
    : objectives_(results::objectives_of(search)), pruner_(pruner), repeats_(search.repeats) {
  for (Repeat& repeat : repeats_) repeat.losses.resize(objectives_.size());
}

void Trial::read(const job::JobDir& dir, std::set<std::string>& names_seen, std::size_t repeat) {
  constexpr std::size_t most_names = 40;
  Repeat& own = repeats_.at(repeat);
  own.status = job::Status::running;
  std::vector<std::string> metrics;
  metrics.reserve(objectives_.size());
  for (const results::Objective& objective : objectives_) metrics.push_back(objective.metric);
  // A job's own directory replaces its mirror once it has been pulled.
  if (std::exchange(own.read_from, dir.path) != dir.path) own.curve.emplace(dir.path, metrics);
  try {
    if (!own.curve->update()) return;
  } catch (const Error&) {
    return own.read_from.clear();  // the next call starts again; at worst the trial has no score
  }
  for (const std::string& name : own.curve->some_names(most_names)) {
    if (std::ranges::count(metrics, name) == 0 && !job::is_system_metric(name) &&
        names_seen.size() < most_names)
      names_seen.insert(name);
  }
  for (std::size_t i = 0; i < objectives_.size(); ++i) {
    const auto points = own.curve->points(metrics[i]);
    const double loss = objectives_[i].loss(objectives_[i].score(job::SeriesSummary::of(points)));
    own.losses[i] = points.empty() ? std::nullopt : std::optional(loss);
    if (i > 0) continue;
    own.points = points.size();
    if (pruner_ != nullptr && !is_pruned()) queue_reports(own, points);
  }
  judge();
}

void Trial::end(std::size_t repeat, job::Status status) {
  Repeat& own = repeats_.at(repeat);
  own.status = status;
  own.curve.reset();
  own.read_from.clear();
  if (!counts(status) && own.nan_report > 0) forgive_nan(own);
  judge();
}

// A job that has failed can be resumed, and the NaN of its earlier attempt must not stop it then.
void Trial::forgive_nan(Repeat& repeat) {
  repeat.reports = std::max(repeat.reports, repeat.points);
  repeat.unjudged.insert(repeat.unjudged.end(), repeat.reports - repeat.nan_report + 1, NAN);
  repeat.nan_report = 0;
  if (std::exchange(has_diverged_, false)) pruned_.reset();
}

void Trial::queue_reports(Repeat& repeat, std::span<const job::SeriesPoint> points) const {
  const results::Objective& objective = objectives_.front();
  auto so_far = job::SeriesSummary::of(points.first(std::min(repeat.reports, points.size())));
  while (repeat.reports < points.size() && repeat.nan_report == 0) {
    so_far.add(points[repeat.reports++]);
    if (std::isnan(so_far.last)) {
      repeat.nan_report = repeat.reports;
    } else {
      const double loss = objective.loss(objective.score(so_far));
      repeat.unjudged.push_back(std::isnan(loss) ? HUGE_VAL : loss);  // an infinity is the worst
    }
  }
}

std::optional<double> Trial::take_next_mean() {
  const auto has_report = [](const Repeat& repeat) { return !repeat.unjudged.empty(); };
  const auto is_ready = [&](const Repeat& repeat) {
    return has_report(repeat) ||
           (repeat.status == job::Status::succeeded && repeat.nan_report == 0);
  };
  if (std::ranges::none_of(repeats_, has_report) || !std::ranges::all_of(repeats_, is_ready))
    return std::nullopt;
  double sum = 0;
  for (Repeat& repeat : repeats_) {
    sum += has_report(repeat) ? repeat.unjudged.front() : repeat.losses.front().value_or(HUGE_VAL);
    if (has_report(repeat)) repeat.unjudged.pop_front();
  }
  return sum / static_cast<double>(repeats_.size());
}

void Trial::judge() {
  while (!is_pruned()) {
    const std::optional<double> mean = take_next_mean();
    if (!mean) break;
    ++judged_;
    if (!std::isnan(*mean) && pruner_->should_stop(judged_, *mean))
      pruned_ = {.loss = std::isfinite(*mean) ? *mean : NAN, .pruned_at = judged_};
  }
  // One NaN settles the mean, so the other repeats are not waited for.
  for (const Repeat& repeat : repeats_) {
    if (is_pruned() || repeat.nan_report == 0) continue;
    pruned_ = {.pruned_at = repeat.nan_report};
    has_diverged_ = true;
  }
}

bool Trial::has_reported() const {
  return std::ranges::any_of(repeats_, [](const Repeat& repeat) {
    return !repeat.losses.empty() && repeat.losses.front();
  });
}

std::optional<Trial::Gap> Trial::gap_in(std::size_t repeat) const {
  for (std::size_t i = 0; i < objectives_.size(); ++i) {
    const std::optional<double>& loss = repeats_.at(repeat).losses[i];
    if (!loss || std::isnan(*loss)) return Gap{objectives_[i].metric, loss.has_value()};
  }
  return std::nullopt;
}

bool Trial::is_complete() const { return std::ranges::all_of(repeats_, counts, &Repeat::status); }

Result Trial::result() const {
  if (pruned_) return *pruned_;
  std::vector<double> means(objectives_.size());
  for (std::size_t i = 0; i < means.size(); ++i) {
    for (const Repeat& repeat : repeats_) means[i] += repeat.losses[i].value_or(NAN);
    means[i] /= static_cast<double>(repeats_.size());
  }
  return Result::of(means);
}

}  // namespace xrun::runner
