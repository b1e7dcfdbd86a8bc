#pragma once

#include <string>

#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

// A job's frozen code on its way into a pod. There it lies in a scratch folder, under the paths
// that it has for the submitter.
namespace xrun::launchers::kubernetes {

// Names the archive on the claim. Without it, the pieces `code.N` lie beside the spec.
inline constexpr const char* code_variable = "XRUN_CODE_ARCHIVE";

// Returns the code of a job's next attempt. Throws an Error if that is not at hand.
std::string code_archive(const job::SweepDir& sweep, int index);

// Returns the spec with its paths leading into the pod's copy of the code, if it has one.
job::JobSpec as_pods_see(job::JobSpec spec);

// Makes that copy, and puts it on this process's PYTHONPATH as far as the submitter had it there.
void unpack_code(const job::JobSpec& spec);

}  // namespace xrun::launchers::kubernetes
