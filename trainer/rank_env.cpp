#include "trainer/rank_env.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/environment.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::trainer {
namespace {

// The launcher counted this node's GPUs in the same way.
job::Resources shape_of(const RankEnv& env) {
  return {.procs_per_node = env.local_world_size, .gpus_per_proc = env.gpus_per_proc};
}

}  // namespace

RankEnv RankEnv::read() {
  return {Rank::current(), environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True",
          environment_variable("XRUN_REPORT"), environment_variable("XRUN_HEARTBEAT")};
}

int RankEnv::ranks_per_gpu() const { return shape_of(*this).ranks_per_gpu(); }

int RankEnv::gpu_index(int visible) const {
  if (gpus_per_proc == 0) return -1;
  const int needed = shape_of(*this).gpus_per_node();
  if (visible < needed) {
    throw Error(
        fmt::format("this node's ranks need {} GPU(s), but the trainer sees {}; {}, or train with "
                    "trainer.accelerator=cpu",
                    needed, visible,
                    visible == 0 ? "check the driver and that the trainer is a CUDA build"
                                 : "lower trainer.gpus"));
  }
  return local_rank / ranks_per_gpu() * static_cast<int>(std::ceil(gpus_per_proc));
}

}  // namespace xrun::trainer
