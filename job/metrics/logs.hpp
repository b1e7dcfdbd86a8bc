#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "job/metrics/point.hpp"
#include "xrun/job/layout.hpp"

// The files that hold a job's metrics, and their formats.
namespace xrun::job {

struct MetricsLog {
  enum class Format { lines, csv, tensorboard };  // best first
  // A writer's name ends in one of these. The later ones write to the job's own metrics.jsonl.
  static constexpr auto format_names = std::to_array<std::string_view>(
      {"jsonl", "csv", "tensorboard", "lightning", "transformers", "wandb", "mlflow", "output"});

  Format format = Format::lines;
  std::string name;    // relative to the job's directory
  std::string writer;  // as in MetricPoint
  // For an event file: the path of its folder below the nearest one that has an event file too.
  std::string subfolder;
  int first_attempt = 0;     // a guess, among the attempts whose start was not noted
  int unnoted_restarts = 0;  // as in MetricPoint
};

struct FoundLogs {
  // The job's own metrics.jsonl comes first. The others are sorted by format and then by name, with
  // version_9 before version_10.
  std::vector<MetricsLog> logs;
  std::vector<std::string> notices;  // on what the search had to leave out
  std::size_t entries = 0;           // how many files and folders it went through
};

FoundLogs find_metrics_logs(const JobDir& dir);

// How far one log has been read.
struct LogPosition {
  std::uint64_t offset = 0;
  std::string check;             // a digest of the start and the end of what has been read
  std::uint64_t header = 0;      // where a CSV log's latest header is
  std::uint64_t unread = 0;      // how many lines made no sense
  bool took_open_line = false;   // the last line that was read had no newline
  bool is_out_of_order = false;  // it grew after a later file of its writer had been read
};

// The part of a log to read next.
struct LogPart {
  Path file;
  std::uint64_t end = 0;
  bool is_final = false;  // the program has finished with it, so its last line needs no newline
};

// These pass on the points from `position` to the part's end, and advance it. They stop before a
// torn record.
void read_lines_log(const LogPart& part, LogPosition& position, const OnPoint& on_point);
void read_csv_log(const LogPart& part, LogPosition& position, const OnPoint& on_point);
void read_event_file(const LogPart& part, std::string_view subfolder, LogPosition& position,
                     const OnPoint& on_point);
// Returns why a CSV log gives no metrics, or not all; empty if it does.
std::string problem_of_csv_log(const Path& file);

// Calls `on_line` with each line of the part and its offset, and advances the position.
void read_log_lines(const LogPart& part, LogPosition& position,
                    const std::function<void(std::string_view, std::uint64_t)>& on_line);
// Passes on the numbers of one line of metrics.jsonl. Returns false, and passes on none, if the
// line is not a whole object.
bool parse_metrics_line(std::string_view line, const OnPoint& on_point);

// Writes points of any kind and writer as lines, which parse_metrics_line() reads back as they
// were.
class MetricsLineWriter {
 public:
  void add(const MetricPoint& point);
  // Returns the lines so far, which the caller may clear.
  std::string& lines();

 private:
  std::string lines_;
  std::string start_;  // of the line that is open, which takes the points of one step
  ByKey<bool> keys_;   // of that line
};

// Returns the records that begin an event file. They tell TensorBoard to hide what the folder's
// earlier files hold after `step`, because a restarted job does that work again.
std::string event_file_start(std::int64_t step);
// Returns the record of an event file that holds these values.
std::string scalars_event(std::int64_t step, const std::map<std::string, double>& scalars);

constexpr bool is_step_key(std::string_view key) {
  return key == "step" || key == "Step" || key == "STEP";
}
constexpr bool is_reserved_metric(std::string_view key) {
  return is_step_key(key) || key == "time";
}

// Parses the whole of `text` as a number. It takes NaN and the infinities as Python spells them.
std::optional<double> parse_metric_value(std::string_view text);
std::optional<std::int64_t> parse_step(std::string_view text);

}  // namespace xrun::job
