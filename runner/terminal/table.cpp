#include "runner/terminal/table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace xrun::runner {

std::string render_table(const std::vector<std::string>& header, std::vector<Row> rows,
                         const Screen& screen) {
  constexpr std::size_t gap = 2;
  constexpr std::size_t narrowest_cut = 14;
  if (!header.empty()) {
    Row& titles = *rows.emplace(rows.begin());
    for (const std::string& title : header) titles.push_back({title, Colour::bold});
  }
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i].text = printable(row[i].text);
      widths[i] = std::max(widths[i], width_of(row[i].text));
    }
  }
  while (widths.size() > 1 && std::accumulate(widths.begin(), widths.end(),
                                              gap * (widths.size() - 1)) > screen.columns) {
    const auto widest = std::max_element(widths.begin(), widths.end() - 1);
    if (*widest <= narrowest_cut) break;
    --*widest;
  }

  std::string text;
  for (const Row& row : rows) {
    std::size_t padding = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string shown = fit(row[i].text, widths[i]);
      if (!shown.empty())
        text += std::string(std::exchange(padding, 0), ' ') + screen.paint(shown, row[i].colour);
      padding += widths[i] - width_of(shown) + gap;
    }
    text += '\n';
  }
  return text;
}

}  // namespace xrun::runner
