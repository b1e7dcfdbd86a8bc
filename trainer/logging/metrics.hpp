#pragma once

#include <map>
#include <string>

namespace xrun::trainer {

// The keys are full names, such as "val/loss".
using Metrics = std::map<std::string, double>;

}  // namespace xrun::trainer
