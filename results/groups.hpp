#pragma once

#include <cstddef>
#include <vector>

#include "results/query.hpp"
#include "xrun/config/value.hpp"

namespace xrun::results {

// Sums up the numbers that a group's runs have in one column. One NaN makes the mean NaN.
struct Spread {
  int count = 0;
  config::Value mean;       // null for no numbers
  config::Value deviation;  // of a sample; null for fewer than two
};

struct Group {
  std::vector<config::Value> keys;
  int runs = 0;
  std::vector<Spread> spreads;
};

// Groups the rows by their first `keys` values, in the order of those, and sums up the others.
std::vector<Group> group_rows(ValueTable table, std::size_t keys);

}  // namespace xrun::results
