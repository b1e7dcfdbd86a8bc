#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xrun::trainer {

struct CsvRecord {
  int line;                        // where it begins, counted from 1
  std::vector<std::string> cells;  // unquoted and trimmed

  // Counts the cells, without the empty ones at the end.
  std::size_t width() const;
  // Returns an empty string beyond the last cell.
  const std::string& cell(std::size_t column) const;
};

struct CsvRecords {
  char separator;
  std::vector<CsvRecord> records;  // without empty ones and # comments
};

// Returns a file's bytes as UTF-8. A byte-order mark names their encoding, or else `encoding` does.
// Bytes that do not fit are an Error that gives `name` and the line.
std::string decode_csv(std::string bytes, std::string encoding, std::string_view name);

// Splits UTF-8 text. Unless one is given, or named in a first line such as "sep=;", the separator
// is whichever of tab, ';', '|' and ',' gives the most even records. `name` is for errors.
CsvRecords split_csv(std::string_view text, std::optional<char> separator, std::string_view name);

// Returns the most frequent value, and the largest one if several tie.
std::size_t most_common(const std::vector<std::size_t>& values);

}  // namespace xrun::trainer
