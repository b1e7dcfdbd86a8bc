#include "job/metrics/logs.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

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

}  // namespace xrun::job
