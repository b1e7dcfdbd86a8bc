#pragma once

#include <map>
#include <string>

namespace xrun::trainer {

// By full name, such as "val/loss".
using Metrics = std::map<std::string, double>;

}  // namespace xrun::trainer
