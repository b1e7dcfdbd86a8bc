#pragma once

#include <vector>

#include "xrun/launchers/launcher.hpp"

namespace xrun::runner {

// Tells the user if a plain command starts alike whatever the value of a swept key.
void tell_of_unused_keys(const std::vector<launchers::Job>& jobs);

}  // namespace xrun::runner
