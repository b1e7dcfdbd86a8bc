#include "cli/views/table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace xrun::cli {

namespace {

constexpr std::size_t column_gap = 2;

// Puts the header on top and makes all text printable. Returns the width of each column.
std::vector<std::size_t> prepare_rows(const std::vector<std::string>& header,
                                      std::vector<Row>& rows) {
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
  return widths;
}

std::size_t total_width(const std::vector<std::size_t>& widths) {
  if (widths.empty()) return 0;
  return std::accumulate(widths.begin(), widths.end(), column_gap * (widths.size() - 1));
}

}  // namespace

std::size_t table_width(const std::vector<std::string>& header, std::vector<Row> rows) {
  return total_width(prepare_rows(header, rows));
}

std::string render_table(const std::vector<std::string>& header, std::vector<Row> rows,
                         const Screen& screen, LastColumn last) {
  constexpr std::size_t narrowest_cut = 14;
  const std::vector<std::size_t> whole_widths = prepare_rows(header, rows);
  std::vector<std::size_t> widths = whole_widths;
  while (widths.size() > 1 && total_width(widths) > screen.columns) {
    const auto widest =
        std::max_element(widths.begin(), widths.end() - (last == LastColumn::whole ? 1 : 0));
    if (*widest <= narrowest_cut) break;
    --*widest;
  }

  std::string text;
  for (const Row& row : rows) {
    std::size_t padding = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool is_cut = widths[i] < whole_widths[i];
      const std::string shown = is_cut ? fit(row[i].text, widths[i]) : row[i].text;
      if (!shown.empty()) {
        text.append(std::exchange(padding, 0), ' ') += screen.paint(shown, row[i].colour);
      }
      padding += widths[i] - width_of(shown) + column_gap;
    }
    text += '\n';
  }
  return text;
}

}  // namespace xrun::cli
