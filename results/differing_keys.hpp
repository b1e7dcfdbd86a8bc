#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "results/run_values.hpp"

namespace xrun::results {

// The config keys that differ between some runs.
struct DifferingKeys {
  std::vector<Column> all;
  // The first so many stand for overrides, and the others only follow from those. A config group is
  // stood for by its most telling key, such as `optimizer.name`.
  std::size_t overridden = 0;
};

DifferingKeys differing_keys(std::span<const RunValues> runs);

// One key for each override that a sweep's runs differ in. If an override has no such key, all
// other keys that differ come after these.
std::vector<Column> swept_keys(std::span<const Run> runs);

}  // namespace xrun::results
