#include "trainer/data/csv_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "trainer/data/csv_cell.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

std::size_t filled_cells(const CsvRecord& record) {
  return record.cells.size() - std::ranges::count(record.cells, "");
}

bool is_text(const std::string& cell) { return !cell.empty() && !looks_like_number(cell); }

}  // namespace

CsvTable::CsvTable(std::string bytes, std::string name, const CsvFormat& format)
    : name_(std::move(name)), decimal_mark_(format.decimal_mark) {
  auto [separator, records] =
      split_csv(decode_csv(std::move(bytes), format.encoding, name_), format.separator, name_);
  separator_ = separator;
  rows_ = std::move(records);
  skip_titles();
  if (rows_.size() < 2 || filled_cells(rows_[1]) + filled_cells(rows_[0]) < 3) {
    throw Error(
        fmt::format("{} holds no table of at least 2 rows and 2 columns; check "
                    "data.path and data.separator",
                    name_));
  }
  if (format.has_header ? *format.has_header : first_row_is_header()) {
    const auto header = rows_.front();
    rows_.erase(rows_.begin());
    // Joined files and printouts repeat the header. A row of numbers may equal it by chance.
    if (std::ranges::any_of(header.cells, is_text)) {
      std::erase_if(rows_, [&](const CsvRecord& row) { return row.cells == header.cells; });
    }
    if (rows_.empty()) throw Error(fmt::format("{} has a header but no rows", name_));
    name_columns(&header);
  } else {
    name_columns(nullptr);
  }
}

// A title is a row above the table that has much fewer cells filled. A header may lack one, above
// row numbers; a row of data that lacks some is an error later.
void CsvTable::skip_titles() {
  std::vector<std::size_t> filled(rows_.size());
  std::ranges::transform(rows_, filled.begin(), filled_cells);
  const auto usual = most_common(filled);
  std::size_t titles = 0;
  for (; titles + 1 < rows_.size() && filled[titles] < usual; ++titles) {
    const auto& cells = rows_[titles].cells;
    const bool is_above_names = filled[titles + 1] < usual ||
                                std::ranges::none_of(rows_[titles + 1].cells, looks_like_number);
    const auto first = std::ranges::find_if_not(cells, &std::string::empty);
    const bool is_lone_text = filled[titles] == 1 && first == cells.begin();
    if (!is_text(*first) || !(is_above_names || is_lone_text)) break;
  }
  rows_.erase(rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(titles));
}

// The first row is data only if it has numbers, and has one wherever the second row does.
bool CsvTable::first_row_is_header() const {
  bool has_numbers = false;
  for (std::size_t column = 0; column < rows_[0].width(); ++column) {
    const auto& cell = rows_[0].cell(column);
    if (looks_like_number(cell)) {
      has_numbers = true;
    } else if (!cell.empty() && looks_like_number(rows_[1].cell(column))) {
      return true;
    }
  }
  if (!has_numbers) return true;
  // pandas names the columns of an array 0, 1, 2 and so on.
  const auto& cells = rows_[0].cells;
  if (const auto zero = std::ranges::find(cells, "0"); cells.end() - zero > 2) {
    const auto is_counted = [&](const std::string& cell) {
      return !looks_like_number(cell) || cell == std::to_string(&cell - &*zero);
    };
    if (zero[1] == "1" && zero[2] == "2" && std::ranges::all_of(cells, is_counted)) return true;
  }
  refuse_lone_label();
  return false;
}

// Columns may be named by numbers, such as wavelengths or years, beside one named "class".
void CsvTable::refuse_lone_label() const {
  for (std::size_t column = 0; column < rows_[0].width(); ++column) {
    const auto& first = rows_[0].cell(column);
    if (!is_text(first)) continue;
    std::set<std::string_view> others;
    for (const auto& row : rows_ | std::views::drop(1)) others.insert(row.cell(column));
    if (others.contains(first) || 2 * others.size() >= rows_.size()) continue;
    throw Error(
        fmt::format("{}:{}: this row has numbers, as data does, but no other row has '{}'; "
                    "set data.header=true if it names the columns, or else data.header=false",
                    name_, rows_[0].line, first));
  }
}

void CsvTable::name_columns(const CsvRecord* header) {
  std::vector<std::size_t> widths(rows_.size());
  std::ranges::transform(rows_, widths.begin(), &CsvRecord::width);
  const auto width = header != nullptr ? header->width() : most_common(widths);
  for (const auto& row : rows_) {
    if (row.width() > width) {
      throw Error(
          fmt::format("{}:{}: this row has {} cells, but the table has {} columns; quote "
                      "any cell that holds a {:?}",
                      name_, row.line, row.width(), width, separator_));
    }
  }
  for (std::size_t at = 0; at < width; ++at) {
    auto name = header != nullptr ? header->cell(at) : std::to_string(at + 1);
    const auto is_filled = [at](const CsvRecord& row) { return !row.cell(at).empty(); };
    if (std::ranges::none_of(rows_, is_filled)) continue;
    if (name.empty() || name.starts_with("Unnamed: ")) {
      notice(fmt::format("{}: leaving out column {}, which has no name", name_, at + 1));
      continue;
    }
    if (std::ranges::find(columns_, name, &Column::name) != columns_.end()) {
      throw Error(
          fmt::format("{}:{}: two columns are named '{}'; rename one", name_, header->line, name));
    }
    columns_.push_back({std::move(name), at});
  }
  if (columns_.empty()) throw Error(fmt::format("{}: no column has both a name and values", name_));
}

std::vector<std::string> CsvTable::names() const {
  const auto all = std::views::transform(columns_, &Column::name);
  return {all.begin(), all.end()};
}

std::string CsvTable::find(std::string_view name, std::string_view key) const {
  const auto all = names();
  if (std::ranges::find(all, name) != all.end()) return std::string(name);
  if (std::ranges::count(all, loose_spelling(name), loose_spelling) == 1) {
    return *std::ranges::find(all, loose_spelling(name), loose_spelling);
  }
  constexpr std::ptrdiff_t shown = 12;
  throw UsageError(fmt::format("{}: {} has no column '{}'; it has {}{}.{}", key, name_, name,
                               fmt::join(std::views::take(all, shown), ", "),
                               shown < std::ssize(all) ? " and more" : "",
                               did_you_mean(name, all)));
}

bool CsvTable::is_numeric(const std::string& column) const {
  const auto at = position(column);
  return std::ranges::all_of(rows_,
                             [at](const auto& row) { return looks_like_number(row.cell(at)); });
}

// Finds the first cell that is a number under only one decimal mark, and returns that mark.
std::optional<char> CsvTable::evident_decimal_mark(const std::vector<Column>& columns) const {
  for (const auto& row : rows_) {
    for (const auto& column : columns) {
      const auto& cell = row.cell(column.position);
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const bool with_point = parse_cell_number(cell, '.').has_value();
      if (with_point != parse_cell_number(cell, ',').has_value()) return with_point ? '.' : ',';
    }
  }
  return std::nullopt;
}

std::vector<double> CsvTable::numbers(const std::string& column, std::string_view remedy) const {
  const auto cells = texts(column);
  auto mark = decimal_mark_;
  if (!mark) mark = evident_decimal_mark({{column, position(column)}});
  std::vector<double> values;
  values.reserve(cells.size());
  for (const auto& cell : cells) {
    // A cell such as 1,234 is ambiguous: its mark may be decimal or may group thousands.
    if (!mark && parse_cell_number(cell, '.') != parse_cell_number(cell, ',')) {
      mark = evident_decimal_mark(columns_);
      if (!mark && separator_ == ',' && cell.find('.') != std::string::npos) mark = '.';
      if (!mark) {
        reject(values.size(), column,
               fmt::format("has '{}', and nothing shows which mark is decimal; set "
                           "data.decimal=point or data.decimal=comma",
                           cell));
      }
    }
    const auto value = parse_cell_number(cell, mark.value_or('.'));
    if (!value && looks_like_number(cell)) {
      reject(values.size(), column,
             fmt::format("has '{}', but its decimal mark is '{}'; use one mark throughout, or "
                         "check data.decimal",
                         cell, mark.value_or('.')));
    }
    if (!value)
      reject(values.size(), column, fmt::format("has '{}', which is no number; {}", cell, remedy));
    values.push_back(*value);
  }
  heartbeat();
  return values;
}

std::vector<std::string> CsvTable::texts(const std::string& column) const {
  std::vector<std::string> cells;
  cells.reserve(rows_.size());
  for (const auto at = position(column); const auto& row : rows_) {
    if (row.cell(at).empty()) {
      reject(cells.size(), column,
             "is empty; fill it in, delete the row, or list the column in data.ignore");
    }
    cells.push_back(row.cell(at));
  }
  return cells;
}

std::vector<std::string> CsvTable::labels(const std::string& column) const {
  auto cells = texts(column);
  std::set<std::string_view> seen;
  std::map<std::u32string, std::size_t> first_rows;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (!seen.insert(cells[row]).second) continue;
    if (const auto first = first_rows.emplace(loose_spelling(cells[row]), row).first->second;
        first != row) {
      notice(
          fmt::format("warning: {}:{}: column '{}' has '{}', which counts as another value than "
                      "line {}'s '{}'; if they are the same, spell them alike",
                      name_, rows_[row].line, column, cells[row], rows_[first].line, cells[first]));
    }
  }
  return cells;
}

void CsvTable::reject(std::size_t row, const std::string& column, std::string_view problem) const {
  throw Error(fmt::format("{}:{}: column '{}' {}", name_, rows_[row].line, column, problem));
}

std::size_t CsvTable::position(const std::string& column) const {
  return std::ranges::find(columns_, column, &Column::name)->position;
}

}  // namespace xrun::trainer
