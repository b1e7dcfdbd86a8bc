#pragma once

#include <string>

#include "runner/arguments.hpp"
#include "runner/db/query.hpp"
#include "runner/terminal/style.hpp"

namespace xrun::runner {

// --json and --csv.
struct OutputFormat {
  bool json = false;
  bool csv = false;

  void declare(Arguments& arguments);
  // Throws a UsageError if both were asked for.
  bool is_for_scripts() const;
  std::string render(const ValueTable& table, const Screen& screen) const;
};

// As an override would spell it, but empty for null.
std::string plain_text(const config::Value& value);

}  // namespace xrun::runner
