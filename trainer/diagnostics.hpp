#pragma once

#include <string>

// The trainer's part in `xrun doctor`.
namespace xrun::trainer {

// Returns one JSON object with the keys version, libtorch, backends and cuda_devices.
std::string describe_build();

// Runs one rank of the doctor's job. `backend` is a value of trainer.backend.
[[noreturn]] void run_all_reduce(const std::string& backend);

}  // namespace xrun::trainer
