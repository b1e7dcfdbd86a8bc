#pragma once

#include <string>
#include <vector>

namespace xrun::config {

// `run` may refuse its input with a UsageError. Any other exception, and a crash, is a fault.
struct FuzzTarget {
  std::string name;
  void (*run)(const std::string& input);
  std::vector<std::string> seeds;
};

std::vector<FuzzTarget> fuzz_targets();

}  // namespace xrun::config
