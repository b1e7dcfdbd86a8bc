#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "xrun/config/override.hpp"

namespace xrun::config {

// What a command line asks for, before a sweeper picks the jobs.
struct SearchSpace {
  bool multirun = false;
  // In a multirun: those of `hydra.sweeper.params` first, each key once, and globs made choices.
  std::vector<Override> overrides;
};

// The grid of jobs that a command line stands for. The last override varies fastest.
class Sweep {
 public:
  // Refuses a continuous space, and more than 100,000 jobs.
  explicit Sweep(const SearchSpace& space);

  bool multirun() const { return multirun_; }
  std::size_t size() const { return size_; }
  // The single-valued overrides of one job.
  std::vector<std::string> overrides(std::size_t index) const;
  // The overrides of one job that come from a sweep.
  std::vector<std::string> swept(std::size_t index) const;

 private:
  // One key's values. The keys of a zip share a stride.
  struct Axis {
    std::vector<std::string> overrides;
    bool is_swept = false;
    std::size_t stride = 1;
  };

  std::vector<std::string> pick(std::size_t index, bool only_swept) const;

  bool multirun_;
  std::vector<Axis> axes_;
  std::size_t size_ = 1;
};

}  // namespace xrun::config
