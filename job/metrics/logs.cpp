#include "job/metrics/logs.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/files.hpp"

namespace xrun::job {
namespace {

constexpr int deepest_log_folder = 6;
constexpr std::size_t most_log_folders = 256;
constexpr int most_entries_a_folder = 2000;
constexpr int most_entries_a_job = 20'000;

std::optional<MetricsLog::Format> log_format(std::string_view file) {
  if (file == "metrics.csv") return MetricsLog::Format::csv;
  if (file.find(".tfevents.") != std::string_view::npos) return MetricsLog::Format::tensorboard;
  return std::nullopt;
}

void split_cells(std::string_view row, std::vector<std::string>& cells) {
  if (row.ends_with('\r')) row.remove_suffix(1);
  cells.assign(1, "");
  bool is_quoted = false;
  char previous = 0;
  for (const char c : row) {
    if (c == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && previous == '"') cells.back() += c;
    } else if (c == ',' && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
    previous = c;
  }
}

// Returns the first line with its newline, or nothing if that line is not complete yet.
std::string csv_header(const Path& file) {
  for (const std::size_t limit : {1 << 12, 1 << 20}) {
    const std::string start = read_file(file, 0, limit).value_or("");
    if (const auto end = start.find('\n'); end != std::string::npos)
      return start.substr(0, end + 1);
  }
  return "";
}

}  // namespace

std::vector<MetricsLog> find_metrics_logs(const JobDir& dir) {
  std::vector<MetricsLog> logs{{MetricsLog::Format::lines, dir.metrics().filename()}};
  // The search is breadth first, so that it finds shallow logs before a deep tree uses up the
  // budget.
  std::vector<std::string> folders{""};
  int budget = most_entries_a_job;
  for (std::size_t i = 0; i < folders.size() && budget > 0; ++i) {
    const std::string folder = folders[i];
    const bool descends = std::ranges::count(folder, '/') < deepest_log_folder;
    std::error_code unreadable;
    std::filesystem::directory_iterator entry(dir.path / folder, unreadable);
    for (int left = most_entries_a_folder; left > 0 && entry != std::default_sentinel;
         --left, --budget, entry.increment(unreadable)) {
      const std::string name = entry->path().filename();
      // W&B keeps copies of event files.
      if (name.starts_with('.') || name == "wandb" || entry->is_symlink(unreadable)) continue;
      if (entry->is_directory(unreadable)) {
        if (descends && folders.size() < most_log_folders) folders.push_back(folder + name + '/');
      } else if (const auto format = log_format(name); format &&
                                                       entry->is_regular_file(unreadable) &&
                                                       ::access(entry->path().c_str(), R_OK) == 0) {
        logs.push_back({*format, folder + name});
      }
    }
  }
  std::ranges::sort(logs, [](const MetricsLog& a, const MetricsLog& b) {
    return a.format != b.format ? a.format < b.format
                                : ::strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  return logs;
}

std::optional<double> parse_metric_value(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (text.empty() || end != text.end()) return std::nullopt;
  return error == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
}

std::optional<std::int64_t> parse_step(std::string_view text) {
  std::int64_t step = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), step);
  if (error == std::errc() && end == text.end()) return step;
  const double real = parse_metric_value(text).value_or(NAN);
  return std::abs(real) < 0x1p63 ? std::optional(static_cast<std::int64_t>(real)) : std::nullopt;
}

// Lightning's CSV logs have a header, and then rows in which most cells are empty.
void read_csv_log(const Path& file, LogPosition& position, std::uint64_t end,
                  const OnPoint& on_point) {
  const std::string header = csv_header(file);
  std::vector<std::string> keys;
  split_cells(std::string_view(header).substr(0, header.size() - 1), keys);
  const std::size_t step_column = std::ranges::find(keys, "step") - keys.begin();
  if (step_column == keys.size()) return;

  // For a new key Lightning writes the whole file again, in place and with the columns shifted.
  if (position.header != digest(header) || size_of(file) < position.offset)
    position = {header.size(), digest(header)};
  std::vector<std::string> cells;
  const auto read_row = [&](std::string_view row) {
    split_cells(row, cells);
    // A row of another length may belong to a new header, which the next call will read.
    if (cells.size() != keys.size()) return;
    const auto step = parse_step(cells[step_column]);
    for (std::size_t i = 0; step && i < keys.size(); ++i) {
      const auto value = parse_metric_value(cells[i]);
      if (value && !is_reserved_metric(keys[i])) on_point({keys[i], step, *value});
    }
  };
  position.offset = read_lines(file, position.offset, read_row, end);
}

}  // namespace xrun::job
