#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace xrun::job {

// Returns the key that an override sets, such as `seed` for "+seed=1".
std::string key_of(const std::string& override);

// Sorts a sweep's jobs into trials. The jobs of a trial, its repeats, differ only in the keys of
// `sweeper.average_over`. With no such key, each job is a trial.
class RepeatSorter {
 public:
  using Lines = std::vector<std::string>;

  explicit RepeatSorter(Lines averaged_keys) : averaged_keys_(std::move(averaged_keys)) {}

  // Takes the swept overrides of the next job, and returns the number of its trial. A search may
  // draw the same values twice, and those are two trials.
  std::size_t add(const Lines& swept);
  // Returns the swept overrides that a job shares with its repeats.
  Lines shared(Lines swept) const;

 private:
  struct Trial {
    std::size_t number = 0;
    std::set<Lines> jobs;
  };

  Lines averaged_keys_;
  std::map<Lines, Trial> latest_;  // by the shared overrides
  std::size_t trials_ = 0;
};

}  // namespace xrun::job
