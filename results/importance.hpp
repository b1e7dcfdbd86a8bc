#pragma once

#include <string>
#include <vector>

#include "results/best.hpp"

namespace xrun::results {

// How much each swept key mattered to one metric.
struct Importance {
  struct Key {
    std::string name;  // keys that only ever change together are one, with commas between them
    double share = 0;  // of the metric's variance, from 0 to 1
  };

  std::string metric;      // as `xrun ls` names it
  std::size_t trials = 0;  // how many of them count
  std::vector<Key> keys;   // the largest share first; what they leave is due to keys together
};

// Takes all runs of a sweep, and returns an entry for each objective of Ranking::of(). If there is
// none, the entry is for the main metric: shares of variance do not depend on a direction. There is
// no entry where fewer than two keys vary, or the trials are too few to tell.
std::vector<Importance> importance_of(const job::SweepDir& dir, const job::SweepManifest& manifest,
                                      const std::vector<Run>& runs, const std::string& by = "");

}  // namespace xrun::results
