#include "trainer/metrics_log.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "job/metrics/logs.hpp"
#include "xrun/config/json.hpp"

namespace xrun::trainer {

MetricsLog::MetricsLog(const Path& metrics_file, const Path& tensorboard_dir, std::int64_t step)
    : lines_(metrics_file) {
  if (tensorboard_dir.empty()) return;
  std::filesystem::create_directories(tensorboard_dir);
  // TensorBoard reads files in the order of their names. Attempts may run on hosts whose clocks
  // differ, so the name has a counter in place of the usual time.
  for (int number = 0; !events_; ++number) {
    const Path file = tensorboard_dir / fmt::format("events.out.tfevents.{:06}.xrun", number);
    if (!exists(file)) events_.emplace(file);
  }
  events_->append(job::event_file_start(step));
}

void MetricsLog::write(const Moment& moment, const Metrics& metrics) {
  config::Value::Map record{
      {"step", moment.step}, {"epoch", moment.epoch}, {"progress", moment.progress}};
  auto text = fmt::format("epoch {} step {}", moment.epoch, moment.step);
  for (const auto& [name, value] : metrics) {
    record.emplace_back(name, value);
    text += value >= 1000 ? fmt::format("  {} {:.0f}", name, value)
                          : fmt::format("  {} {:.4g}", name, value);
  }
  lines_.append(config::to_json(config::Value(std::move(record)), config::NonFinite::bare) + '\n');
  if (events_) events_->append(job::scalars_event(moment.step, metrics));
  std::puts(text.c_str());
  std::fflush(stdout);
}

}  // namespace xrun::trainer
