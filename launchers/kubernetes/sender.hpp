#pragma once

#include <functional>
#include <string_view>

#include "job/metrics/reader.hpp"
#include "launchers/kubernetes/frames.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::launchers::kubernetes {

// Keeps the metrics of all formats in one file that only grows, so that an offset into them means
// the same to every pod that a job has. Only node 0's pod writes it.
class MetricsSpool {
 public:
  static constexpr std::string_view file_prefix = ".streamed-";

  explicit MetricsSpool(job::JobDir dir);
  void update();

 private:
  job::JobDir dir_;
  job::MetricsReader reader_;
  std::string unwritten_;
};

// Turns what is new in a job's directory into frames.
class Sender {
 public:
  using Write = std::function<void(std::string_view)>;

  Sender(job::JobDir dir, Offsets sent, Write write)
      : dir_(std::move(dir)), sent_(std::move(sent)), write_(std::move(write)) {}

  // Events go last, so that whoever learns of the job's end has all the rest.
  void send_updates(const std::function<void()>& gather_metrics = {});
  // Sends every file's length and all events again, for a reader who finds the start of the log
  // rotated away. It sends nothing while the log is too short for that to happen.
  void send_summary();

 private:
  void send(const std::string& name, const Path& path, std::uint64_t end);

  job::JobDir dir_;
  Offsets sent_;
  Write write_;
  std::uint64_t written_ = 0;
};

}  // namespace xrun::launchers::kubernetes
