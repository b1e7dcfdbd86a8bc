#pragma once

#include <chrono>
#include <filesystem>

namespace xrun {

using Path = std::filesystem::path;
using Seconds = std::chrono::duration<double>;

}  // namespace xrun
