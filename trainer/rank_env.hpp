#pragma once

#include <filesystem>

#include "xrun/rank.hpp"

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

}  // namespace xrun::trainer
