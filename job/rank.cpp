#include "xrun/rank.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun {
namespace {

template <class Number>
Number rank_number(const char* name, Number otherwise) {
  const std::string text = environment_variable(name);
  if (text.empty()) return otherwise;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || !(value >= 0)) {
    throw UsageError(fmt::format("{} is '{}', but must be a number of at least 0", name, text));
  }
  return value;
}

}  // namespace

Rank Rank::current() {
  const std::string config_file = environment_variable("XRUN_CONFIG");
  const job::JobDir dir{environment_variable("XRUN_OUTPUT_DIR")};
  if (config_file.empty() || dir.path.empty()) {
    throw UsageError(
        "XRUN_CONFIG and XRUN_OUTPUT_DIR must be set; start the trainer with `xrun train`, or a "
        "program of your own with `xrun run`");
  }
  const auto text = read_file(config_file);
  if (!text) throw UsageError(fmt::format("XRUN_CONFIG names {}, which is missing", config_file));
  Rank own{.rank = rank_number("RANK", 0),
           .world_size = rank_number("WORLD_SIZE", 1),
           .local_rank = rank_number("LOCAL_RANK", 0),
           .local_world_size = rank_number("LOCAL_WORLD_SIZE", 1),
           .attempt = rank_number("TORCHELASTIC_RESTART_COUNT", 0),
           .gpus_per_proc = rank_number("XRUN_GPUS_PER_PROC", 0.0),
           .master_address = environment_variable("MASTER_ADDR", "127.0.0.1"),
           .master_port = rank_number("MASTER_PORT", 29500),
           .config = config::parse_yaml(*text, config_file),
           .output_dir = dir.path,
           .metrics = environment_variable("XRUN_METRICS", dir.metrics())};
  if (own.rank >= own.world_size) {
    throw UsageError(fmt::format("RANK is {}, but WORLD_SIZE is {}", own.rank, own.world_size));
  }
  return own;
}

void Rank::log(std::int64_t step, const std::map<std::string, double>& values) const {
  config::Value::Map line{{"step", step}, {"time", wall_time()}};
  for (const auto& [name, value] : values) {
    if (name == "step" || name == "time") {
      throw UsageError(fmt::format("'{}' is reserved. Give the metric another name.", name));
    }
    line.emplace_back(name, value);
  }
  // The line is appended in one write, so that the lines of several threads do not mix.
  write_file(metrics, to_json(config::Value(std::move(line)), config::NonFinite::bare) + '\n',
             O_APPEND);
}

}  // namespace xrun
