#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "cli/arguments.hpp"
#include "results/query.hpp"

// Tables, as aligned text for people and as JSON or CSV for scripts.
namespace xrun::cli {

struct Cell {
  std::string text;
  Colour colour = Colour::plain;
};

using Row = std::vector<Cell>;

// Says whether the last column may be cut. It is often a path that the user wants to copy.
enum class LastColumn { whole, like_the_others };

// Aligns columns under a header, which may be empty. On a narrow screen the widest are cut.
std::string render_table(const std::vector<std::string>& header, std::vector<Row> rows,
                         const Screen& screen, LastColumn last = LastColumn::whole);

// Returns how wide the table is if nothing is cut.
std::size_t table_width(const std::vector<std::string>& header, std::vector<Row> rows);

// Text that a spreadsheet would run gets a `'` before it.
std::string csv_cell(const config::Value& value);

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
