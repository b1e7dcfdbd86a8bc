#pragma once

#include <optional>
#include <span>
#include <vector>

#include "results/value_rows.hpp"

namespace xrun::results {

// Does what read_values() does, and gives each run the values of its ancestors too. They are joined
// for each query, so a child never shows what its parent has since left behind.
std::vector<RunValues> read_values_with_parents(SQLite::Database& db,
                                                std::span<const RunNumber> runs,
                                                std::optional<std::span<const Column>> only);

}  // namespace xrun::results
