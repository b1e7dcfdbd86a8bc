#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/metrics/reader.hpp"

// The formats of the files that hold a job's metrics.
namespace xrun::job {

struct MetricsLog {
  enum class Format { lines, csv, tensorboard };  // best first

  Format format = Format::lines;
  std::string name;  // relative to the job's directory
};

// Returns metrics.jsonl and the logs that a program has left under `dir`. They are sorted by format
// and then by name, with version_9 before version_10. The search follows no link and is bounded.
std::vector<MetricsLog> find_metrics_logs(const JobDir& dir);

// Passes on the numbers of one line of metrics.jsonl. A line that is not a whole object has none.
void parse_metrics_line(std::string_view line, const OnPoint& on_point);

// These pass on the points from `position` to `end`, and advance it. They stop before a torn
// record.
void read_csv_log(const Path& file, LogPosition& position, std::uint64_t end,
                  const OnPoint& on_point);
void read_event_file(const Path& file, LogPosition& position, std::uint64_t end,
                     const OnPoint& on_point);

// Returns the records that begin an event file. They tell TensorBoard to hide what the folder's
// earlier files hold after `step`, because a restarted job does that work again.
std::string event_file_start(std::int64_t step);
// Returns the record of an event file that holds these values.
std::string scalars_event(std::int64_t step, const std::map<std::string, double>& scalars);

constexpr bool is_reserved_metric(std::string_view key) { return key == "step" || key == "time"; }

// Parses the whole of `text` as a number. It takes NaN and the infinities as Python spells them.
std::optional<double> parse_metric_value(std::string_view text);
std::optional<std::int64_t> parse_step(std::string_view text);

}  // namespace xrun::job
