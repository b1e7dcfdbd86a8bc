#include "cli/views/table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"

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

std::string csv_line(const std::vector<config::Value>& values) {
  std::vector<std::string> cells;
  cells.reserve(values.size());
  for (const config::Value& value : values) cells.push_back(csv_cell(value));
  const std::string line = join(cells, ",");
  return (line.empty() ? "\"\"" : line) + '\n';  // readers skip a blank line
}

// Follows RFC 4180, but with LF. Text that a spreadsheet would run gets a `'` before it.
std::string to_csv(const results::ValueTable& table) {
  std::string text = csv_line({table.header.begin(), table.header.end()});
  for (const auto& row : table.rows) text += csv_line(row);
  return text;
}

std::string to_json_lines(const results::ValueTable& table) {
  std::string text;
  for (const auto& row : table.rows) {
    config::Value::Map object;
    for (std::size_t i = 0; i < row.size(); ++i) object.emplace_back(table.header[i], row[i]);
    text += config::to_json(config::Value(std::move(object))) + '\n';
  }
  return text;
}

}  // namespace

std::string csv_cell(const config::Value& value) {
  std::string text = results::plain_text(value);
  if (!value.is_string()) return text;
  const std::size_t start = text.find_first_not_of(" \n");
  if (start != std::string::npos && is_one_of(text[start], "=+-@\t\r")) text.insert(0, "'");
  // Some spreadsheets also start a new cell at a semicolon or a tab.
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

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

void OutputFormat::declare(Arguments& arguments) {
  arguments.flag("--json", json, "One JSON object a line");
  arguments.flag("--csv", csv, "Comma-separated values");
}

bool OutputFormat::is_for_scripts() const {
  if (json && csv) throw UsageError("give --json or --csv, not both.");
  return json || csv;
}

std::string OutputFormat::render(const results::ValueTable& table, const Screen& screen) const {
  if (is_for_scripts()) {
    const std::string text = json ? to_json_lines(table) : to_csv(table);
    return screen.is_terminal ? printable(text, true) : text;
  }
  std::vector<Row> rows;
  for (const auto& values : table.rows) {
    Row& row = rows.emplace_back();
    for (const config::Value& value : values) row.push_back({results::plain_text(value)});
  }
  return render_table(table.header, std::move(rows), screen);
}

}  // namespace xrun::cli
