#pragma once

#include <string>
#include <vector>

#include "runner/terminal/style.hpp"

namespace xrun::runner {

struct Cell {
  std::string text;
  Colour colour = Colour::plain;
};

using Row = std::vector<Cell>;

// Aligned columns under a header, which may be empty. On a narrow screen the widest columns are
// cut, but never the last, which is for a path to copy.
std::string render_table(const std::vector<std::string>& header, std::vector<Row> rows,
                         const Screen& screen);

// How many cells the table takes if nothing is cut.
std::size_t table_width(const std::vector<std::string>& header, std::vector<Row> rows);

}  // namespace xrun::runner
