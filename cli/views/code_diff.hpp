#pragma once

#include <string>

#include "base/terminal.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {

// The code that a job was submitted from.
struct CodeVersion {
  job::Code code;
  std::string patch;  // its sweep's uncommitted changes
  Path folder;        // where it was submitted

  static CodeVersion of(const job::JobSpec& spec, const job::SweepDir& sweep);
};

// Renders the patch from one version to the other. That needs a checkout with both commits, in
// either job's folder or here. Without one, this renders each version's own changes.
std::string render_code_diff(const CodeVersion& a, const CodeVersion& b, const Screen& screen);

}  // namespace xrun::cli
