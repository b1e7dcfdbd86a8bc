#pragma once

#include <optional>
#include <string>
#include <vector>

namespace xrun::runner {

// What `xrun-train --version` says.
struct TrainerBuild {
  std::string version;
  std::string libtorch;
  std::vector<std::string> backends;
  int cuda_devices = 0;
  std::string cuda_problem;  // why a CUDA build cannot compute on this machine

  static std::optional<TrainerBuild> parse(const std::string& output);
  bool has_cuda() const;
};

inline constexpr const char* cuda_build_advice =
    "'XRUN_PRESET=cuda ./dev install PREFIX' in a clone builds one with CUDA";

}  // namespace xrun::runner
