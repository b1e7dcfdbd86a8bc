#pragma once

#include <string>
#include <vector>

namespace xrun::launchers {

struct Gpu {
  std::string name;  // as CUDA_VISIBLE_DEVICES takes it
  int number = 0;    // the same for one device, however it was named
};

// This machine's GPUs, as far as CUDA_VISIBLE_DEVICES allows. It asks nvidia-smi once.
const std::vector<Gpu>& visible_gpus();

}  // namespace xrun::launchers
