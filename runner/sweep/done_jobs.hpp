#pragma once

#include <map>
#include <string>

#include "job/secrets.hpp"
#include "results/database.hpp"

namespace xrun::runner {

// The runs under a root that have succeeded, for --skip-done. Each stands for one new job, so a
// config that is to be repeated three times needs three.
class DoneJobs {
 public:
  DoneJobs(results::RunDatabase& database, Path root);

  // Whether a run had this job's fingerprint, and the files and secrets that it would have.
  bool take_match(const job::JobSpec& job);

 private:
  bool has_same_inputs(const job::SweepDir& sweep, int index, const job::JobSpec& job);
  bool is_unchanged(const std::string& file, const std::string& version);

  Path root_;
  std::multimap<std::string, std::string> runs_;  // SWEEP/INDEX, by fingerprint
  std::map<std::pair<std::string, std::string>, bool> unchanged_;
  std::map<std::string, job::SweepSecrets> secrets_;  // by sweep
};

}  // namespace xrun::runner
