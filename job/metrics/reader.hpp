#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/job/layout.hpp"

namespace xrun::job {

// A value as a program logged it. series.hpp says how such points become a curve.
struct MetricPoint {
  std::string_view key;  // valid during the call only
  std::optional<std::int64_t> step;
  double value = 0;
  int restarts = 0;  // how often the job had been started again when it logged this
};

// In a copy of a job's metrics as lines, this key gives MetricPoint::restarts, as text.
inline constexpr const char* restarts_key = "xrun_restarts";

using OnPoint = std::function<void(const MetricPoint&)>;

template <class Value>
using ByKey = std::map<std::string, Value, std::less<>>;

// Does what map[key] does, but copies the key only if it is new.
template <class Value>
Value& entry_of(ByKey<Value>& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map[std::string(key)];
}

// How far one file of metrics has been read.
struct LogPosition {
  std::uint64_t offset = 0;
  // A digest of a CSV log's columns, or of the lines just before the offset. If the file no longer
  // matches it, the program has written the file anew.
  std::string header;
};

using Positions = std::map<std::string, LogPosition>;  // by a digest of the file's name
struct MetricsLog;

// Returns the size of all files that a MetricsReader reads.
std::uint64_t size_of_metrics(const JobDir& dir);

// Notes where the files end now, so that readers can tell the next attempt's points from these.
void note_restart(const JobDir& dir);

// Reads the metrics under a job's directory as they arrive. The sources are, best first:
// metrics.jsonl, Lightning's CSV logs and TensorBoard's event files. The reader leaves a point out
// if a better source has its key and step.
class MetricsReader {
 public:
  // `cursor` is empty, or what cursor() returned earlier.
  explicit MetricsReader(JobDir dir, std::string_view cursor = {});

  // Passes on the points that are new since the last call, attempt by attempt. A point that has a
  // step may come again.
  // If `on_rewrite` is given and metrics.jsonl was written anew, the reader calls it, so that the
  // caller can drop what it has, and then passes on all points from the start.
  void read(const OnPoint& on_point, const std::function<void()>& on_rewrite = {});
  std::string cursor() const;

 private:
  void read_to(const Positions& ends, const std::vector<MetricsLog>& logs, const OnPoint& on_point);

  JobDir dir_;
  Positions positions_;
};

}  // namespace xrun::job
