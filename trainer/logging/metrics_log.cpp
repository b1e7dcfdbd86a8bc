#include "trainer/logging/metrics_log.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "xrun/config/json.hpp"

namespace xrun::trainer {

MetricsLog::MetricsLog(const std::filesystem::path& metrics_file,
                       const std::filesystem::path& tensorboard_dir, std::int64_t step)
    : lines_(metrics_file) {
  if (!tensorboard_dir.empty()) tensorboard_.emplace(tensorboard_dir, step);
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
  if (tensorboard_) tensorboard_->write(moment.step, metrics);
  std::puts(text.c_str());
  std::fflush(stdout);
}

}  // namespace xrun::trainer
