#pragma once

#include <span>
#include <vector>

#include "runner/db/columns.hpp"

namespace xrun::runner::ui {

// One config key for each override that the runs of a sweep differ in, without the keys that only
// follow from those. A config group is stood for by its most telling key, such as `optimizer.name`.
// If an override has no such key, all other keys that differ come after these.
std::vector<Column> swept_keys(std::span<const Run> runs);

}  // namespace xrun::runner::ui
