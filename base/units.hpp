#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "xrun/types.hpp"

namespace xrun {

// "90", "1.5", "90m", "2h", "1d" or "[D-]HH:MM:SS".
std::optional<Seconds> parse_duration(std::string_view text);
// "4.2s", "3m 07s", "5h 12m" or "2d 03h".
std::string format_duration(Seconds duration);

// "512M", "16G", "16GB" or "16Gi", in bytes. Every unit is a power of 1024.
std::optional<std::uint64_t> parse_memory(std::string_view text);

// Seconds since 1970 by this host's clock. It is for showing, never for comparing.
double wall_time();

}  // namespace xrun
