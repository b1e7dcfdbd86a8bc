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
  std::filesystem::path peer_failed;  // appears when another rank has failed
  int reserved_cores = 0;             // 0 if none were
  bool sees_only_own_gpu = false;     // so it is with MIG instances

  static RankEnv read();

  bool on_one_machine() const { return local_world_size == world_size; }
  // NCCL takes neither a part of a GPU nor a MIG instance.
  bool has_whole_gpu() const;
  // How many cores this rank may keep busy.
  int cores() const;
  // This rank's GPU, or -1 for the CPU. Throws if the `visible` GPUs are too few for the node.
  int gpu_index(int visible) const;
};

c10::Device choose_device(const RankEnv& env);
// Returns what choose_device() has chosen, or the CPU before that.
c10::Device own_device();
// Chooses between the GPU's fastest kernels and those that give the same bits each time.
void choose_kernels(bool is_deterministic);

// Ends the process with the status that `work` returns, or with its error on one line. The caller
// owns whatever peers are connected to, so that a rank says why it failed before they see it go.
[[noreturn]] void run_rank(const std::function<int()>& work);

// For `xrun doctor`: one JSON object with the keys version, libtorch, backends, cuda_devices and
// cuda_problem.
std::string describe_build();

// Runs one rank of the doctor's job. `backend` is a value of trainer.backend.
[[noreturn]] void run_all_reduce(const std::string& backend);

}  // namespace xrun::trainer
