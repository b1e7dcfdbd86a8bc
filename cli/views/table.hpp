#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"

namespace xrun::cli {

struct Cell {
  std::string text;
  Colour colour = Colour::plain;
};

using Row = std::vector<Cell>;

// The last column is often a path to copy.
enum class LastColumn { whole, like_the_others };

// Aligned columns under a header, which may be empty. On a narrow screen the widest are cut.
std::string render_table(const std::vector<std::string>& header, std::vector<Row> rows,
                         const Screen& screen, LastColumn last = LastColumn::whole);

// How many cells the table takes if nothing is cut.
std::size_t table_width(const std::vector<std::string>& header, std::vector<Row> rows);

}  // namespace xrun::cli
