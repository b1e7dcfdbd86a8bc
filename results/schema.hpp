#pragma once

#include <string>

namespace xrun::results {

// An index of another version is rebuilt. Raise this after any change to the tables or run fields.
inline constexpr int schema_version = 6;

// Returns the SQL that makes the private tables, and the views that docs/results.md promises.
std::string schema_sql();
// Returns the columns of run_rows that hold the stored run_fields(), with commas between them.
std::string field_columns(bool with_types = false);

}  // namespace xrun::results
