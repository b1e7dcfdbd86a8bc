#pragma once

#include <span>
#include <string>
#include <string_view>

#include "results/run.hpp"
#include "xrun/config/value.hpp"

namespace xrun::results {

// One fact about a run. The table of these fields defines the columns of the index, xrun's own keys
// in filters and lists, and the JSON output. To add a field, add a member to Run, fill it in
// sweep_reader.cpp, and add a line to the table in run_fields.cpp.
struct RunField {
  // Converts a member of Run to and from its column in the index.
  struct Storage {
    const char* type = "";  // in SQL
    config::Value (*save)(const Run&) = nullptr;
    void (*load)(Run&, const config::Value&) = nullptr;
  };

  std::string_view name;
  Storage storage;                             // empty if the field is computed from others
  config::Value (*key)(const Run&) = nullptr;  // null if the field is no key of `xrun ls`
  std::string (*json)(const Run&) = nullptr;   // null if the JSON output leaves it out
  bool is_detail = false;                      // whether only `xrun show --json` has it
};

std::span<const RunField> run_fields();

}  // namespace xrun::results
