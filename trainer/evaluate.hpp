#pragma once

#include <optional>
#include <string_view>

#include "trainer/data/loader.hpp"
#include "trainer/distributed/group.hpp"
#include "trainer/logging/metrics.hpp"
#include "xrun/trainer/task.hpp"

namespace xrun::trainer {

// Collective: the task's scores as PREFIX/NAME, averaged over all that the ranks' loaders hold,
// each sample counted once. Nothing, on every rank, if one of them was asked to stop.
std::optional<Metrics> evaluate(Task& task, Loader& loader, Group& group, bool bf16,
                                std::string_view prefix);

}  // namespace xrun::trainer
