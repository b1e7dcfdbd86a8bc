#pragma once

#include <filesystem>
#include <string>

namespace xrun::trainer {

// What the launcher tells a rank. A process that is told nothing is the only rank, on the CPU.
struct RankEnv {
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
  int local_world_size = 1;
  int attempt = 0;
  double gpus_per_proc = 0;
  std::string master_address;
  int master_port = 0;
  bool launcher_hosts_store = false;  // torchrun does; xrun leaves it to rank 0
  std::filesystem::path config;
  std::filesystem::path output_dir;
  std::filesystem::path metrics;
  std::filesystem::path report;     // empty if nobody asks for one
  std::filesystem::path heartbeat;  // likewise

  static RankEnv read();

  bool on_one_machine() const { return local_world_size == world_size; }
  // Above 1 when each rank has a fraction of a GPU.
  int ranks_per_gpu() const;
  // This rank's GPU, or -1 for the CPU. Throws if the `visible` GPUs are too few for the node.
  int gpu_index(int visible) const;
};

}  // namespace xrun::trainer
