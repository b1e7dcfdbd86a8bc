// Reads metrics.csv: a header, and then rows in which any cell may be empty.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

using Cells = std::vector<std::string>;

void split_cells(std::string_view row, char separator, Cells& cells) {
  cells.assign(1, "");
  bool is_quoted = false;
  char previous = 0;
  for (const char c : row) {
    if (c == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && previous == '"') cells.back() += c;
    } else if (c == separator && !is_quoted) {
      cells.emplace_back();
    } else if (!is_space(c) || !cells.back().empty()) {
      cells.back() += c;
    }
    previous = c;
  }
  for (std::string& cell : cells) {
    while (!cell.empty() && is_space(cell.back())) cell.pop_back();
  }
}

bool says_nothing(std::string_view row) {
  return row.find_first_not_of(" \t,;|\"") == std::string_view::npos || row.starts_with('#');
}

// Calls `visit` with each row of some text and its offset, whichever characters end them.
void for_each_row(std::string_view text,
                  const std::function<void(std::string_view, std::size_t)>& visit) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of("\r\n", start), text.size());
    std::string_view row = text.substr(start, end - start);
    if (row.starts_with(byte_order_mark)) row.remove_prefix(byte_order_mark.size());
    if (!says_nothing(row)) visit(row, start);
  }
}

struct Header {
  std::uint64_t offset = 0;
  char separator = ',';
  Cells keys;
  std::size_t step_column = 0;  // past the last one if there is none

  Header(std::string_view row, std::uint64_t at) : offset(at) {
    Cells cells;
    for (const char candidate : {',', ';', '\t', '|'}) {
      split_cells(row, candidate, cells);
      if (cells.size() <= keys.size()) continue;
      separator = candidate;
      keys = cells;
    }
    step_column = std::ranges::find_if(keys, is_step_key) - keys.begin();
  }

  bool has_steps() const { return step_column < keys.size(); }

  // Splits a row, and says whether it has a cell for each column.
  bool split(std::string_view row, Cells& cells) const {
    split_cells(row, separator, cells);
    while (cells.size() > keys.size() && cells.back().empty()) cells.pop_back();
    return cells.size() == keys.size() || (cells.size() + 1 == keys.size() && keys.back().empty());
  }

  // A comma in a number is its decimal point, unless it could set off thousands.
  std::optional<double> number_in(std::string cell) const {
    if (cell.starts_with("tensor(")) cell = cell.substr(7, cell.find_first_of(",)") - 7);
    const std::size_t comma = cell.find(',');
    if (comma != std::string::npos &&
        (separator == ';' || comma + 4 != cell.size() || cell.starts_with("0,")))
      cell[comma] = '.';
    return parse_metric_value(std::string_view(cell).substr(cell.starts_with('+') ? 1 : 0));
  }

  // With neither steps nor epochs, rows that have text are a table, such as one of classes.
  bool is_part_of_a_table(const Cells& cells) const {
    if (has_steps()) return false;
    bool has_text = false;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string key = lower_case(keys[i]);
      if (contains(key, "epoch") || contains(key, "iter") || contains(key, "step")) return false;
      has_text = has_text || (!cells[i].empty() && !number_in(cells[i]) && !contains(key, "time"));
    }
    return has_text;
  }
};

struct Start {
  Header header;
  Cells first_row;
};

// Finds the header from `offset` on. It is the row before the first one of as many cells that has a
// number, so a title may stand above it.
std::optional<Start> find_start(const Path& file, std::uint64_t offset) {
  constexpr int most_rows = 50;
  std::optional<Start> start;
  for (std::size_t limit = 1 << 12; !start && limit <= 1 << 24; limit *= 16) {
    std::string text = read_file(file, offset, limit).value_or("");
    const bool is_whole = text.size() < limit;
    if (!is_whole) text.resize(text.find_last_of("\r\n") + 1);
    std::optional<Header> header;
    int rows = 0;
    for_each_row(text, [&](std::string_view row, std::size_t at) {
      if (start || ++rows > most_rows) return;
      Cells cells;
      const auto is_number = [&](const std::string& cell) {
        return header->number_in(cell).has_value();
      };
      if (header && header->split(row, cells) && std::ranges::any_of(cells, is_number)) {
        start = {std::move(*header), std::move(cells)};
      } else if (Header next(row, offset + at);
                 !header || !header->has_steps() || next.has_steps()) {
        header = std::move(next);
        if (std::ranges::all_of(header->keys, is_number)) header.reset();
      }
    });
    if (is_whole || rows > most_rows) break;
  }
  return start;
}

// Returns the first name that an earlier column has too.
std::string repeated_key(const Header& header) {
  std::set<std::string_view> seen;
  const auto found = std::ranges::find_if(header.keys, [&](const std::string& key) {
    return !key.empty() && !seen.insert(key).second;
  });
  return found == header.keys.end() ? "" : *found;
}

// Tells a number with its thousands set off from a date or a version. In such a column 1.234 may
// be a thousand times what it seems, so the run gets a notice.
bool has_thousands(std::string_view cell) {
  const auto is_mark = [](char c) { return !is_digit(c); };
  if (cell.starts_with('-')) cell.remove_prefix(1);
  if (cell.find_first_not_of("0123456789,.'_ \u00a0\u202f") != std::string_view::npos) return false;
  const auto* const mark = std::ranges::find_if(cell, is_mark);
  const auto* const group = std::find_if(mark, cell.end(), is_digit);
  return contains(cell, ",") || (mark != cell.begin() && mark - cell.begin() <= 3 &&
                                 std::find_if(group, cell.end(), is_mark) - group == 3);
}

// Returns false if the row makes no sense.
bool pass_on_row(const Header& header, const Cells& first_row, const Cells& cells,
                 const OnPoint& on_point) {
  std::optional<std::int64_t> step;
  if (header.has_steps() && !cells[header.step_column].empty()) {
    step = parse_step(cells[header.step_column]);
    if (!step) return false;
  }
  const auto time_column = std::ranges::find(header.keys, "time") - header.keys.begin();
  const double time =
      time_column < std::ssize(cells) ? header.number_in(cells[time_column]).value_or(NAN) : NAN;
  bool is_clear = true;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::string& key = header.keys[i];
    if (cells[i].empty() || key.empty() || is_reserved_metric(key)) continue;
    if (const auto value = header.number_in(cells[i])) {
      on_point({.key = key, .step = step, .value = *value, .time = time});
    } else if (has_thousands(cells[i])) {
      is_clear = false;
    } else if (i < first_row.size() && header.number_in(first_row[i])) {
      is_clear = is_clear && is_among(lower_case(cells[i]), "- na n/a none null");
    }
  }
  return is_clear;
}

}  // namespace

void read_csv_log(const LogPart& part, LogPosition& position, const OnPoint& on_point) {
  auto start = find_start(part.file, position.header);
  if (!start || start->header.is_part_of_a_table(start->first_row)) return;
  Header header = std::move(start->header);
  if (!repeated_key(header).empty()) return;
  Cells cells;
  read_log_lines(part, position, [&](std::string_view line, std::uint64_t offset) {
    for_each_row(line, [&](std::string_view row, std::size_t at) {
      if (offset + at <= header.offset) return;
      if (header.split(row, cells) && cells != header.keys &&
          pass_on_row(header, start->first_row, cells, on_point))
        return;
      // A program that appends to its log may write its header again, with other columns.
      Header next(row, offset + at);
      if ((next.has_steps() || next.keys == header.keys) && repeated_key(next).empty()) {
        header = std::move(next);
        position.header = header.offset;
        start->first_row.clear();
      } else {
        ++position.unread;
      }
    });
  });
}

std::string problem_of_csv_log(const Path& file) {
  const auto start = find_start(file, 0);
  if (start && start->header.is_part_of_a_table(start->first_row))
    return "it has text and no column 'step', so it is taken for a table and not for a log";
  if (start) {
    const std::string key = repeated_key(start->header);
    return key.empty() ? "" : fmt::format("two of its columns are named '{}'", key);
  }
  const std::string text = read_file(file, 0, 1 << 12).value_or("");
  if (contains(text, std::string(1, '\0'))) return "it is not UTF-8 text";
  int rows = 0;
  for_each_row(text.substr(0, text.find_last_of("\r\n") + 1), [&](auto...) { ++rows; });
  return rows > 1 ? "it has no header with rows of numbers below it" : "";
}

}  // namespace xrun::job
