#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <numeric>
#include <string>

#include "base/files.hpp"
#include "node/messages.hpp"
#include "xrun/error.hpp"

namespace xrun::node {

// Writes the metrics `system/*` of one attempt. docs/metrics.md gives their meaning.
class UsageLog {
 public:
  // Steps are the whole seconds since `started`, the start of the job's first attempt.
  UsageLog(Path file, double started) : file_(std::move(file)), started_(started) {}

  void add(int member, const message::Usage& usage) {
    latest_[member] = usage;
    peak_memory_ = std::max(peak_memory_, usage.memory);
    if (member == latest_.begin()->first) write_sample();
  }

  void add(const message::RankEnded& news) {
    cpu_seconds_ += news.cpu_seconds;
    peak_memory_ = std::max(peak_memory_, news.peak_memory);
  }

  void write_totals() const {
    if (peak_memory_ > 0) write(entry("cpu_seconds", cpu_seconds_));
  }

 private:
  static constexpr double gibibyte = 1 << 30;

  static std::string entry(const char* name, double value) {
    return fmt::format(R"(,"system/{}":{:.6g})", name, value);
  }

  void write_sample() const {
    message::Usage all;
    for (const auto& [member, each] : latest_) {
      all.cores += each.cores;
      all.memory = std::max(all.memory, each.memory);
      all.gpu_memory = std::max(all.gpu_memory, each.gpu_memory);
      std::ranges::copy(each.gpu_percents, std::back_inserter(all.gpu_percents));
    }
    std::string entries =
        entry("cpu_cores", all.cores) + entry("memory_gib", all.memory / gibibyte);
    if (const auto& each = all.gpu_percents; !each.empty()) {
      entries += entry("gpu_percent",
                       std::reduce(each.begin(), each.end()) / static_cast<double>(each.size()));
    }
    if (all.gpu_memory > 0) entries += entry("gpu_memory_gib", all.gpu_memory / gibibyte);
    write(entries);
  }

  void write(const std::string& entries) const try {
    const double now = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
    AppendFile(file_).append(fmt::format("{{\"step\":{:.0f}{}{}}}\n", std::max(0.0, now - started_),
                                         entries,
                                         entry("peak_memory_gib", peak_memory_ / gibibyte)));
  } catch (const Error&) {
    return;  // no job fails for want of these
  }

  Path file_;
  double started_;
  std::map<int, message::Usage> latest_;  // by member
  double peak_memory_ = 0;
  double cpu_seconds_ = 0;
};

}  // namespace xrun::node
