// Reads Lightning's CSV logs, which have a header and then rows in which most cells are empty.

#include <algorithm>

#include "base/files.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

void split_cells(std::string_view row, std::vector<std::string>& cells) {
  if (row.ends_with('\r')) row.remove_suffix(1);
  cells.assign(1, "");
  bool is_quoted = false;
  char previous = 0;
  for (const char c : row) {
    if (c == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && previous == '"') cells.back() += c;
    } else if (c == ',' && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
    previous = c;
  }
}

// Returns the first line with its newline, or nothing if that line is not complete yet.
std::string csv_header(const Path& file) {
  for (const std::size_t limit : {1 << 12, 1 << 20}) {
    const std::string start = read_file(file, 0, limit).value_or("");
    if (const auto end = start.find('\n'); end != std::string::npos)
      return start.substr(0, end + 1);
  }
  return "";
}

}  // namespace

void read_csv_log(const Path& file, LogPosition& position, std::uint64_t end,
                  const OnPoint& on_point) {
  const std::string header = csv_header(file);
  std::vector<std::string> keys;
  split_cells(std::string_view(header).substr(0, header.size() - 1), keys);
  const std::size_t step_column = std::ranges::find(keys, "step") - keys.begin();
  if (step_column == keys.size()) return;

  // For a new key Lightning writes the whole file again, in place and with the columns shifted.
  if (position.header != digest(header) || size_of(file) < position.offset)
    position = {header.size(), digest(header)};
  std::vector<std::string> cells;
  const auto read_row = [&](std::string_view row) {
    split_cells(row, cells);
    // A row of another length may belong to a new header, which the next call will read.
    if (cells.size() != keys.size()) return;
    const auto step = parse_step(cells[step_column]);
    for (std::size_t i = 0; step && i < keys.size(); ++i) {
      const auto value = parse_metric_value(cells[i]);
      if (value && !is_reserved_metric(keys[i])) on_point({keys[i], step, *value});
    }
  };
  position.offset = read_lines(file, position.offset, read_row, end);
}

}  // namespace xrun::job
