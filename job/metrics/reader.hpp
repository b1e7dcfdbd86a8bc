#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "xrun/job/layout.hpp"

namespace xrun::job {

struct MetricPoint {
  std::string_view key;  // valid during the call only
  std::optional<std::int64_t> step;
  double value = 0;
};

using OnPoint = std::function<void(const MetricPoint&)>;

// Passes on the numbers of one line of metrics.jsonl. A line that is not a whole object has none.
void parse_metrics_line(std::string_view line, const OnPoint& on_point);

// How far one file of metrics has been read.
struct LogPosition {
  std::uint64_t offset = 0;
  // A digest of what the offset belongs to: a CSV log's columns, or the lines just before it.
  std::string header;
};

// The size of all files that a MetricsReader reads.
std::uint64_t size_of_metrics(const JobDir& dir);

// Reads the metrics under a job's directory as they arrive. The sources are, best first:
// metrics.jsonl, Lightning's CSV logs and TensorBoard's event files. A point is left out if a
// better source has its key and step.
class MetricsReader {
 public:
  // `cursor` is empty, or what cursor() returned earlier.
  explicit MetricsReader(JobDir dir, std::string_view cursor = {});

  // Passes on the points that are new since the last call. For one key and step the later wins,
  // and a key's last point holds its latest value. A point that has a step may come again.
  // A caller that can forget its points gives `on_rewrite`. If metrics.jsonl was written anew, that
  // is called, and all points are passed on again.
  void read(const OnPoint& on_point, const std::function<void()>& on_rewrite = {});
  std::string cursor() const;

 private:
  JobDir dir_;
  std::map<std::string, LogPosition> positions_;  // by a digest of the file's name
};

}  // namespace xrun::job
