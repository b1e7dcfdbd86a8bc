#include "trainer/rank_env.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "config/error.hpp"
#include "job/layout.hpp"

namespace xrun::trainer {
namespace {

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

template <class Number>
Number numeric_variable(const char* name, Number otherwise) {
  const auto text = variable(name);
  if (text.empty()) return otherwise;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || !(value >= 0)) {
    throw UsageError(fmt::format("{} is '{}', but must be a number of at least 0", name, text));
  }
  return value;
}

}  // namespace

RankEnv RankEnv::read() {
  RankEnv env;
  env.config = variable("XRUN_CONFIG");
  env.output_dir = variable("XRUN_OUTPUT_DIR");
  if (env.config.empty() || env.output_dir.empty()) {
    throw UsageError(
        "XRUN_CONFIG and XRUN_OUTPUT_DIR must be set; start the trainer with `xrun train`, or a "
        "program of your own with `xrun run`");
  }
  env.metrics = variable("XRUN_METRICS", job::JobDir{env.output_dir}.metrics());
  env.report = variable("XRUN_REPORT");
  env.heartbeat = variable("XRUN_HEARTBEAT");
  env.gpus_per_proc = numeric_variable("XRUN_GPUS_PER_PROC", 0.0);
  env.rank = numeric_variable("RANK", 0);
  env.world_size = numeric_variable("WORLD_SIZE", 1);
  env.local_rank = numeric_variable("LOCAL_RANK", 0);
  env.local_world_size = numeric_variable("LOCAL_WORLD_SIZE", 1);
  env.attempt = numeric_variable("TORCHELASTIC_RESTART_COUNT", 0);
  env.master_address = variable("MASTER_ADDR", "127.0.0.1");
  env.master_port = numeric_variable("MASTER_PORT", 29500);
  env.launcher_hosts_store = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  if (env.rank >= env.world_size) {
    throw UsageError(fmt::format("RANK is {}, but WORLD_SIZE is {}", env.rank, env.world_size));
  }
  return env;
}

int RankEnv::ranks_per_gpu() const {
  constexpr double rounding = 1e-9;
  return gpus_per_proc > 0 ? std::max(1, static_cast<int>(1 / gpus_per_proc + rounding)) : 1;
}

int RankEnv::gpu_index(int visible) const {
  if (gpus_per_proc == 0) return -1;
  const int gpus_per_rank = std::max(1, static_cast<int>(gpus_per_proc));
  const int needed = ((local_world_size - 1) / ranks_per_gpu() + 1) * gpus_per_rank;
  if (visible < needed) {
    throw Error(
        fmt::format("this node's ranks need {} GPU(s), but the trainer sees {}; {}, or train with "
                    "trainer.accelerator=cpu",
                    needed, visible,
                    visible == 0 ? "check the driver and that the trainer is a CUDA build"
                                 : "lower trainer.gpus"));
  }
  return local_rank / ranks_per_gpu() * gpus_per_rank;
}

}  // namespace xrun::trainer
