#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/process.hpp"

// The Python code that every Python of a job loads at its start.
namespace xrun::node {

struct BridgeFile {
  std::string_view name;
  std::string_view text;
};

// The project's python/bridge/ folder, built into the binary.
std::span<const BridgeFile> bridge_files();

// The bridge does nothing unless this variable holds its settings.
inline constexpr const char* bridge_variable = "XRUN_BRIDGE";

// Writes the bridge to this machine's disk, once for all jobs, and has a program's Pythons load it.
void add_bridge(Environment& environment, const std::string& settings);

}  // namespace xrun::node
