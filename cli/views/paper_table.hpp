#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/curves/band.hpp"
#include "results/metric_kinds.hpp"

// Tables to paste into a paper or a report.
namespace xrun::cli {

enum class Markup { markdown, latex };

struct PaperCell {
  results::Spread number;  // a cell of text has a count of 0
  std::string text;        // follows the number
  bool may_be_best = true;
};

struct PaperColumn {
  std::string title;
  std::vector<PaperCell> cells;       // one for each row
  std::optional<results::Goal> goal;  // with one, the best number is bold
  bool is_aligned_right = false;
};

// The numbers of a column get the same count of decimals. All numbers that read the same as the
// best are bold, unless there is only one row. Every text is escaped.
std::string render_for_paper(const std::vector<PaperColumn>& columns, Markup markup);

}  // namespace xrun::cli
