#pragma once

#include <string>

#include "xrun/job/files.hpp"

namespace xrun::launchers {

inline constexpr std::size_t longest_report = 128 << 10;

// One rank's private files, in its supervisor's scratch folder.
struct RankFiles {
  job::Path scratch;
  int rank = 0;

  job::Path dir() const { return scratch / ("rank" + std::to_string(rank)); }
  job::Path config() const { return dir() / "config.yaml"; }
  job::Path hydra() const { return dir() / "hydra"; }  // holds a Hydra script's primary config
  job::Path heartbeat() const { return dir() / "heartbeat"; }
  job::Path report() const { return dir() / "report.json"; }
  job::Path torch_error() const { return dir() / "error.json"; }
  // Stands in for the job's directory on a node that cannot see it.
  job::Path stand_in_output() const { return scratch / "output"; }
};

}  // namespace xrun::launchers
