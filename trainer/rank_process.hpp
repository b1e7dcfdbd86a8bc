#pragma once

#include <c10/core/Device.h>

#include <filesystem>
#include <functional>
#include <string>

#include "xrun/rank.hpp"

// The start and end of a rank's process, and the doctor's check that ranks can start and meet.
namespace xrun::trainer {

// What the launcher tells a rank. A process that is told nothing is the only rank, on the CPU.
struct RankEnv : Rank {
  bool launcher_hosts_store = false;  // torchrun does; xrun leaves it to rank 0
  std::filesystem::path report;       // empty if nobody asks for one
  std::filesystem::path heartbeat;    // likewise

  static RankEnv read();

  bool on_one_machine() const { return local_world_size == world_size; }
  // This is above 1 when each rank has a fraction of a GPU.
  int ranks_per_gpu() const;
  // This rank's GPU, or -1 for the CPU. Throws if the `visible` GPUs are too few for the node.
  int gpu_index(int visible) const;
};

c10::Device choose_device(const RankEnv& env);

// Ends the process with the status that `work` returns, or with its error on one line. The caller
// owns whatever peers are connected to, so that a rank says why it failed before they see it go.
[[noreturn]] void run_rank(const std::function<int()>& work);

// For `xrun doctor`: one JSON object with the keys version, libtorch, backends and cuda_devices.
std::string describe_build();

// Runs one rank of the doctor's job. `backend` is a value of trainer.backend.
[[noreturn]] void run_all_reduce(const std::string& backend);

}  // namespace xrun::trainer
