#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"

namespace xrun::cli::doctor {

inline constexpr Seconds probe_patience{10};

// What another program said to a question.
struct Answer {
  std::string output;
  std::string trouble;  // one line; empty if it succeeded in time
};

Answer ask(const ProcessOptions& program, Seconds patience = probe_patience);
// Trimmed, and without the empty ones.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace xrun::cli::doctor
