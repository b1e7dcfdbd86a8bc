#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launchers/system/process.hpp"

namespace xrun::runner::doctor {

inline constexpr job::Seconds probe_patience{10};

// What another program said to a question.
struct Answer {
  std::string output;
  std::string trouble;  // one line; empty if it succeeded in time
};

Answer ask(const launchers::ProcessOptions& program, job::Seconds patience = probe_patience);
// Trimmed, and without the empty ones.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace xrun::runner::doctor
