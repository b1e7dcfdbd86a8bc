#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace xrun::job {

// Finds metrics in a program's output. Each named group of a pattern is a key, or else the step.
class MetricPatterns {
 public:
  // Throws a UsageError.
  explicit MetricPatterns(const std::vector<std::string>& patterns);
  MetricPatterns(const MetricPatterns&) = delete;
  MetricPatterns& operator=(const MetricPatterns&) = delete;
  ~MetricPatterns();

  // Takes the next bytes, and returns lines for metrics.jsonl.
  std::string take(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace xrun::job
