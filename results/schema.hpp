#pragma once

#include <string>

namespace xrun::results {

// An index of another version is made anew.
inline constexpr int schema_version = 5;

// The SQL that makes the tables, which are private, and the views, which docs/results.md promises.
std::string schema_sql();

}  // namespace xrun::results
