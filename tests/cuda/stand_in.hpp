#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

// A stand-in for CUDA and NCCL, which is preloaded into a program on the CUDA build of libtorch.
// Device memory is host memory, and all work is done before a call returns. A call that it lacks
// reaches the real library, which fails for want of a driver.
namespace xrun::stand_in {

// Returns the device whose memory holds this address, or -1.
int device_of(const void* address);
int current_device();

[[noreturn]] inline void fail(const std::string& fault) {
  std::fprintf(stderr, "the stand-in for CUDA has found a fault: %s\n", fault.c_str());
  std::abort();
}

}  // namespace xrun::stand_in
