#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/process.hpp"

// This machine's GPUs: NVIDIA's with their MIG instances, or else AMD's.
namespace xrun::launchers {

struct Gpu {
  std::string name;  // as show_only() takes it
  std::string uuid;  // the same for one device in every container, however it is numbered there
  Path amd_folder;   // in sysfs; empty for one of NVIDIA's
};

struct Gpus {
  std::vector<Gpu> visible;  // as far as CUDA_VISIBLE_DEVICES and its like allow
  int installed = 0;
  std::string problem;  // what nvidia-smi said, if it failed
};

// It looks once.
const Gpus& find_gpus();
inline const std::vector<Gpu>& visible_gpus() { return find_gpus().visible; }

// Returns AMD's GPUs that this user may open, in the order of ROCm. `root` stands for `/`.
std::vector<Gpu> list_amd_gpus(const Path& root);

// Returns the part of each GPU's memory that is in use now, by UUID. Some may be missing.
std::map<std::string, double> gpu_memory_in_use();

// Sets the variables under which a program sees just these of the visible GPUs.
void show_only(const std::vector<std::string>& names, Environment& environment);

}  // namespace xrun::launchers
