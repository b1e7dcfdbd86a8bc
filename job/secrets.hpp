#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/secrets/mask.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::job {

// Returns the secret variables that a job reads, and whether each has a default wherever it is
// read.
std::map<std::string, bool> secret_variables(const JobSpec& spec);
config::Mask mask_for(const JobSpec& spec);

// A sweep's file `secrets`, which only its owner can read.
struct SweepSecrets {
  std::map<std::string, std::string> values;   // of the secrets that were written out, by variable
  std::map<std::string, std::string> digests;  // of all that its jobs read, to tell a change by

  // A file that is missing, or another user's, holds nothing.
  static SweepSecrets read(const Path& file);
  void write(const Path& file) const;
  // Sets the variables in this process.
  void export_values() const;
  // Returns the digest of a variable's present value.
  static std::string digest_of(const std::string& variable);
};

// Reads a spec to show it. One of format 1 may hold secrets, and these are masked.
JobSpec read_masked_spec(const Path& file);
// The same, with the config as the job's script has settled it.
JobSpec read_spec_as_run(const SweepDir& sweep, int index);
std::vector<std::string> masked_command_line(std::vector<std::string> words);

// Makes a log private before a secret is written to it.
class LogGuard {
 public:
  void before_writing(const Path& log, std::string_view bytes, const config::Mask& mask);

 private:
  std::string tail_;  // a secret may come in two pieces
  bool is_private_ = false;
};

}  // namespace xrun::job
