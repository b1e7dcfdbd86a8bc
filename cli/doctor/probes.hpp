#pragma once

#include "base/terminal.hpp"
#include "launchers/probe.hpp"

// The checks of this machine, which start no job, and the report of all checks.
namespace xrun::cli::doctor {

using launchers::Answer, launchers::ask, launchers::lines_of, launchers::probe_timeout;
using launchers::counted, launchers::join_briefly, launchers::list_of;
using launchers::Finding, launchers::Verdict;

Finding probe_xrun();
// The finding's fact `visible` is the number of GPUs that jobs may use.
Finding probe_gpus();
// The finding has the fact `cuda_devices` if the trainer works. A trainer that is missing is a
// failure only if it `is_needed`.
Finding probe_trainer(int visible_gpus, bool is_needed);
Finding probe_root(const Path& root);

std::string render(const Finding& finding, const Screen& screen);
std::string render_json(const std::vector<Finding>& findings);

}  // namespace xrun::cli::doctor
