#pragma once

#include <cstdint>
#include <string>

namespace xrun::results {

// An index of another version is rebuilt. Raise this after any change to the tables or run fields.
inline constexpr int schema_version = 6;

// The id of a row of value_rows is its key's number times this, plus its run's number.
inline constexpr std::int64_t key_stride = std::int64_t{1} << 36;

// Returns the SQL that makes the private tables, and the views that docs/results.md promises.
std::string schema_sql();
// Returns the columns of run_rows that hold the stored run_fields(), with commas between them.
std::string field_columns(bool with_types = false);

}  // namespace xrun::results
