#include "trainer/progress.hpp"

#include <algorithm>
#include <cmath>

namespace xrun::trainer {

bool Progress::record(double score, bool maximize, std::int64_t keep) {
  ++epochs_without_gain;
  if (!std::isfinite(score)) return false;
  const auto beats = [&](double other) { return maximize ? score > other : score < other; };
  if (!best_score || beats(*best_score)) {
    best_score = score;
    epochs_without_gain = 0;
  }
  const auto place = std::ranges::find_if(best, beats, &Result::score);
  if (place - best.begin() >= keep) return false;
  best.insert(place, {step, score});
  if (std::ssize(best) > keep) best.pop_back();
  return true;
}

config::Value Progress::to_value() const {
  using config::Value;
  Value::List results;
  for (const auto& result : best) {
    results.emplace_back(Value::Map{{"step", result.step}, {"score", result.score}});
  }
  return Value(Value::Map{{"step", step},
                          {"epoch", epoch},
                          {"epochs_without_gain", epochs_without_gain},
                          {"best_score", best_score ? Value(*best_score) : Value()},
                          {"best", Value(std::move(results))}});
}

Progress Progress::from_value(const config::Value& value) {
  Progress progress;
  progress.step = value.at("step").as_int();
  progress.epoch = value.at("epoch").as_int();
  progress.epochs_without_gain = value.at("epochs_without_gain").as_int();
  if (!value.at("best_score").is_null()) progress.best_score = value.at("best_score").as_double();
  for (const auto& result : value.at("best").as_list()) {
    progress.best.push_back({result.at("step").as_int(), result.at("score").as_double()});
  }
  return progress;
}

}  // namespace xrun::trainer
