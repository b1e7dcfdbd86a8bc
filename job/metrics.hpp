#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "job/layout.hpp"

namespace xrun::job {

struct MetricPoint {
  std::string_view key;  // valid during the call only
  std::optional<std::int64_t> step;
  double value = 0;
};

using OnPoint = std::function<void(const MetricPoint&)>;

// Passes on the numbers of one line of metrics.jsonl. A line that is not a whole object has none.
void parse_metrics_line(std::string_view line, const OnPoint& on_point);

// Reads the metrics under a job's directory as they arrive.
class MetricsReader {
 public:
  // `cursor` is empty, or what cursor() returned earlier.
  explicit MetricsReader(JobDir dir, std::string_view cursor = {});

  // Passes on the points that are new since the last call. For one key and step the later wins.
  void read(const OnPoint& on_point);
  std::string cursor() const;

 private:
  JobDir dir_;
  std::uint64_t offset_ = 0;
};

}  // namespace xrun::job
