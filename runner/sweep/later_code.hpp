#pragma once

#include <functional>
#include <string>
#include <vector>

#include "job/code/capture.hpp"

// Which code a run gets when it is resumed or repeated.
namespace xrun::runner {

enum class CodeChoice { own, current };
using Tell = std::function<void(const std::string&)>;

// Returns the code for a new sweep that repeats a run.
job::CodeCapture code_for_rerun(const job::SweepDir& sweep, const job::JobSpec& spec,
                                CodeChoice choice, const Tell& tell);

// Settles the code of the next attempts of these jobs, and if asked, of a search's later trials.
// Throws a UsageError if it cannot be changed.
void choose_code_for_resume(const job::SweepDir& sweep, std::vector<int> jobs,
                            bool with_later_trials, CodeChoice choice, const Tell& tell);

}  // namespace xrun::runner
