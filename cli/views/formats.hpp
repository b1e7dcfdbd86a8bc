#pragma once

#include <string>

#include "base/terminal.hpp"
#include "cli/arguments.hpp"
#include "results/query.hpp"

namespace xrun::cli {

// The options --json and --csv.
struct OutputFormat {
  bool json = false;
  bool csv = false;

  void declare(Arguments& arguments);
  // Throws a UsageError if both were asked for.
  bool is_for_scripts() const;
  std::string render(const results::ValueTable& table, const Screen& screen) const;
};

}  // namespace xrun::cli
