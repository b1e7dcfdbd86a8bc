#pragma once

#include <string>

#include "base/process.hpp"
#include "node/messages.hpp"
#include "node/rank_files.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Where one rank stands in one attempt.
struct Placement {
  Path spec_file;
  int world_size = 1;
  message::Start start;
  RankFiles files;
  Path output_dir;
};

// The built-in trainer: beside this executable, or else on PATH.
std::optional<Path> find_trainer();
// Whole sentences for a user who has none: where it was looked for, and how to get it.
std::string missing_trainer_advice();

// Writes the rank's config file, and returns its command line and environment.
ProcessOptions prepare_program(const job::JobSpec& submitted, const Placement& placement);

}  // namespace xrun::node
