#pragma once

#include <string>

#include "base/process.hpp"
#include "node/messages.hpp"
#include "node/rank_files.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// The place of one rank in one attempt.
struct Placement {
  Path spec_file;
  int world_size = 1;
  message::Start start;
  RankFiles files;
  Path output_dir;
};

// Looks for the built-in trainer beside this executable, and then on PATH.
std::optional<Path> find_trainer();
// Tells a user who has no trainer where xrun has looked for it, and how to get it.
std::string missing_trainer_advice();

// Writes the rank's config and input files, and returns its command line and environment. A config
// that holds a secret reaches no disk. It lasts as long as the caller keeps `secret_config`.
ProcessOptions prepare_program(const job::JobSpec& spec, const Placement& placement,
                               Fd& secret_config);

}  // namespace xrun::node
