#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

// Completes a RUN. `before` are the command's words before the one being typed.
namespace xrun::cli {

bool takes_run(std::string_view command, const std::vector<std::string>& before);
// Returns the names of sweeps or, after one and a slash, its jobs.
std::set<std::string> run_candidates(const std::vector<std::string>& before,
                                     const std::string& word);

}  // namespace xrun::cli
