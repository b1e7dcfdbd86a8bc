#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/metrics/reader.hpp"

// The files that a job's metrics come from.
namespace xrun::job {

struct MetricsLog {
  enum class Format { lines, csv, tensorboard };  // best first

  Format format = Format::lines;
  std::string name;  // relative to the job's directory
};

// metrics.jsonl, then the logs that a program has left under `dir`: by format, and within one in
// the order of their names, with numbers by value. The search follows no link and is bounded.
std::vector<MetricsLog> find_metrics_logs(const JobDir& dir);

// Each passes on the points from `position` on, and moves it. What is torn waits for the next call.
void read_csv_log(const Path& file, LogPosition& position, const OnPoint& on_point);
void read_event_file(const Path& file, LogPosition& position, const OnPoint& on_point);

constexpr bool is_reserved_metric(std::string_view key) { return key == "step" || key == "time"; }

// The whole of `text` as a number, with NaN and the infinities as Python or JSON spell them.
std::optional<double> parse_metric_value(std::string_view text);
std::optional<std::int64_t> parse_step(std::string_view text);

}  // namespace xrun::job
