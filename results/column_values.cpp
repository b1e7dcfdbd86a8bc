#include "results/column_values.hpp"

#include <climits>

namespace xrun::results {

// A count is one byte, so that no damage can make a column much longer than its bytes.
std::string ColumnValues::encode(const std::vector<std::string>& values) {
  std::string bytes;
  for (std::size_t first = 0, end = 0; first < values.size(); first = end) {
    while (end < values.size() && end - first < UCHAR_MAX && values[end] == values[first]) ++end;
    if (end - first > 1) bytes += {repeat_mark, static_cast<char>(end - first)};
    bytes += values[first];
  }
  return bytes;
}

std::size_t ColumnValues::size() const {
  ColumnValues copy = *this;
  while (!copy.rest_.empty()) copy.advance();
  return copy.end_;
}

}  // namespace xrun::results
