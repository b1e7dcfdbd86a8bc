#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "xrun/config/value.hpp"

namespace xrun {

// What xrun tells one process of a job.
struct Rank {
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;  // on this machine
  int local_world_size = 1;
  int attempt = 0;           // from 0
  double gpus_per_proc = 0;  // a fraction if ranks share a GPU
  // Where rank 0 may listen for the others. The port is new in each attempt.
  std::string master_address;
  int master_port = 0;

  config::Value config;              // resolved, and the same on every rank
  std::filesystem::path output_dir;  // the job's directory, which exists
  std::filesystem::path metrics;     // the file that log() appends to

  // Describes this process. Throws a UsageError if xrun did not start it.
  static Rank current();

  // Records metrics in the run database. Only rank 0's are kept. Any thread may call it.
  void log(std::int64_t step, const std::map<std::string, double>& values) const;
};

}  // namespace xrun
