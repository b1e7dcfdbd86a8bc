#include "cli/views/formats.hpp"

#include <utility>

#include "base/text.hpp"
#include "cli/views/table.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

std::string csv_cell(const config::Value& value) {
  std::string text = results::plain_text(value);
  if (!value.is_string()) return text;
  const std::size_t start = text.find_first_not_of(" \n");
  if (start != std::string::npos && is_one_of(text[start], "=+-@\t\r")) text.insert(0, "'");
  // Some spreadsheets also start a new cell at a semicolon or a tab.
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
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
