#pragma once

#include "xrun/trainer/task.hpp"

namespace xrun::trainer {

// Fits the config's `model` to its `data`: by cross-entropy if the data has classes, and otherwise
// by the mean squared error.
std::unique_ptr<Task> make_supervised_task(const Settings& settings, const TaskContext& context);

}  // namespace xrun::trainer
