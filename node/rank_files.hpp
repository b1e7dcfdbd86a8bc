#pragma once

#include <string>

#include "base/files.hpp"

namespace xrun::node {

inline constexpr std::size_t longest_report = 128 << 10;

// What the names of a job's scratch folders start with.
inline std::string scratch_prefix(const std::string& run_id) { return "xrun-" + run_id; }

// One rank's private files, in its supervisor's scratch folder.
struct RankFiles {
  Path scratch;
  int rank = 0;

  Path dir() const { return scratch / ("rank" + std::to_string(rank)); }
  Path config() const { return dir() / "config.yaml"; }
  Path inputs() const { return dir() / "inputs"; }  // holds the files of its job::RankInput
  Path heartbeat() const { return dir() / "heartbeat"; }
  Path report() const { return dir() / "report.json"; }
  Path peer_failed() const { return dir() / "peer-failed"; }
  // The bridge reads and writes these.
  Path notes() const { return dir() / "notes"; }
  Path arguments() const { return dir() / "arguments"; }
  Path settling() const { return dir() / "settling"; }  // a pipe
  Path settled() const { return dir() / "settled"; }
  Path pins() const { return dir() / "pins"; }
  Path torch_error() const { return dir() / "error.json"; }
};

}  // namespace xrun::node
