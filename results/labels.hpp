#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "xrun/job/layout.hpp"

// A sweep's labels.jsonl: what users have said about its jobs. Each line is one change.
namespace xrun::results {

struct Labels {
  std::set<std::string> tags;
  std::string note;
  std::string sweep_name;
  bool is_removed = false;
  int changes = 0;  // how many lines of the file are about the job
};

struct LabelChange {
  std::vector<int> jobs;
  std::vector<std::string> add;
  std::vector<std::string> drop;
  std::optional<std::string> note;
  bool removed = false;
  std::optional<std::string> name;  // of the whole sweep, whatever `jobs` has
};

// Returns the labels of each job, by index.
std::vector<Labels> read_labels(const job::SweepDir& dir, int jobs);
// Returns the name that the user has given to the sweep, or an empty one.
std::string read_name(const job::SweepDir& dir);
// Appends the change, after waiting until no other command writes the file.
void change_labels(const job::SweepDir& dir, const LabelChange& change);

}  // namespace xrun::results
