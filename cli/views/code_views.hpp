#pragma once

#include <optional>
#include <string>

#include "base/terminal.hpp"
#include "job/code/version.hpp"

namespace xrun::cli {

// The code that a run's last attempt ran.
struct RunCode {
  RunCode(job::SweepDir dir, const job::JobSpec& spec);

  // Returns the start of the commit, and what else there is to know.
  std::string describe() const;
  Path diff_file() const { return sweep.code_diff(version.suffix); }

  job::SweepDir sweep;
  job::Code submitted;
  Path cwd;
  bool is_of_format_1;
  bool is_imported = false;
  job::CodeRecord record;
  job::CodeVersion version;
};

// Renders the patch from one run's code to the other's, and says what is not known of either.
std::string render_code_diff(const RunCode& a, const RunCode& b, const Screen& screen);

}  // namespace xrun::cli
