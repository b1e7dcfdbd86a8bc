#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trainer/data/csv_records.hpp"

namespace xrun::trainer {

// CsvTable works out from the file what is left unset here.
struct CsvFormat {
  std::optional<char> separator;
  std::optional<char> decimal_mark;
  std::optional<bool> has_header;
  std::string encoding = "UTF-8";  // a byte-order mark overrides it
};

// The table in a CSV file, as spreadsheets save it. Titles above it are skipped, and so are empty
// rows and columns. Where a guess could be wrong unnoticed, it is an error that names the line.
class CsvTable {
 public:
  // `name` is for errors.
  CsvTable(std::string bytes, std::string name, const CsvFormat& format);

  std::size_t size() const { return rows_.size(); }
  // Without a header, columns are named by their numbers from 1.
  std::vector<std::string> names() const;
  // The name of the column that a user means by `name`, which may differ in case, spaces and
  // underscores. `key` is the setting that it came from.
  std::string find(std::string_view name, std::string_view key) const;

  bool is_numeric(const std::string& column) const;
  // Every cell must be a number. `remedy` ends the error for a cell that is not.
  std::vector<double> numbers(const std::string& column, std::string_view remedy) const;
  // No cell may be empty. Warns of labels that look like two spellings of one.
  std::vector<std::string> labels(const std::string& column) const;

  // Throws "FILE:LINE: column 'NAME' PROBLEM".
  [[noreturn]] void reject(std::size_t row, const std::string& column,
                           std::string_view problem) const;

 private:
  struct Column {
    std::string name;
    std::size_t position;
  };

  void skip_titles();
  bool first_row_is_header() const;
  void refuse_lone_label() const;
  void name_columns(const CsvRecord* header);
  std::size_t position(const std::string& column) const;
  std::vector<std::string> texts(const std::string& column) const;
  std::optional<char> evident_decimal_mark(const std::vector<Column>& columns) const;

  std::string name_;
  std::optional<char> decimal_mark_;
  char separator_;
  std::vector<CsvRecord> rows_;
  std::vector<Column> columns_;
};

}  // namespace xrun::trainer
