#include "trainer/data/csv_records.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <map>

#include "base/text.hpp"
#include "trainer/data/csv_cell.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// The encoding that a byte-order mark names, or null if there is no mark.
const char* marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  return bytes.starts_with(byte_order_mark) ? "UTF-8" : nullptr;
}

// Lines end in LF, CR LF or CR.
std::ptrdiff_t line_after(std::string_view text) {
  return 1 + std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

class CsvScanner {
 public:
  CsvScanner(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // Returns nothing at the end of the text, or at a quote that is never closed.
  std::optional<CsvRecord> next() {
    while (!rest_.empty()) {
      CsvRecord record{line_, {}};
      // "#" alone, or "#id", may well be a column's name.
      const bool is_comment = rest_.starts_with("# ") || rest_.starts_with("##");
      if (is_comment) skip_comment();
      do {
        record.cells.emplace_back(trim_spaces(take_cell()));
      } while (take(separator_));
      if (unclosed_quote_line_ > 0) break;
      take('\r');
      take('\n');
      ++line_;
      if (record.width() > 0) return record;
    }
    return std::nullopt;
  }

  int unclosed_quote_line() const { return unclosed_quote_line_; }

  // The comments that hold the separator, and so may be records.
  const std::vector<int>& ambiguous_comments() const { return ambiguous_comments_; }

 private:
  void skip_comment() {
    if (is_one_of(separator_, take_until("\r\n"))) ambiguous_comments_.push_back(line_);
  }

  bool take(char wanted) {
    const bool found = rest_.starts_with(wanted);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  std::string_view take_until(std::string_view ends) {
    const auto taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string take_cell() {
    while (take(' ')) continue;
    auto cell = take('"') ? take_quoted() : "";
    return cell.append(take_until(std::string{separator_, '\r', '\n'}));
  }

  std::string take_quoted() {
    std::string cell;
    while (true) {
      cell += take_until("\"");
      if (!take('"')) unclosed_quote_line_ = line_;
      if (!take('"')) break;
      cell += '"';
    }
    line_ += static_cast<int>(std::ranges::count(cell, '\n'));
    return cell;
  }

  std::string_view rest_;
  char separator_;
  int line_ = 1;
  int unclosed_quote_line_ = 0;
  std::vector<int> ambiguous_comments_;
};

// How many of the first records have the most common number of cells, if that is 2 or more.
std::ptrdiff_t evenness(std::string_view text, char separator) {
  CsvScanner scanner(text, separator);
  std::vector<std::size_t> counts;
  for (int read = 0; read < 200; ++read) {
    const auto record = scanner.next();
    if (record && record->cells.size() > 1) counts.push_back(record->cells.size());
  }
  return std::ranges::count(counts, most_common(counts));
}

char detect_separator(std::string_view text) {
  // The comma comes last and must win clearly, since decimal commas can be just as even.
  const auto other =
      std::ranges::max({'\t', ';', '|'}, {}, [&](char c) { return evenness(text, c); });
  return evenness(text, ',') * 2 > evenness(text, other) * 3 || evenness(text, other) == 0 ? ','
                                                                                           : other;
}

}  // namespace

std::string decode_csv(std::string bytes, std::string encoding, std::string_view name) {
  const char* marked = marked_encoding(bytes);
  if (marked != nullptr) encoding = marked;
  auto* converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw UsageError(fmt::format(
        "data.encoding is \"{}\", but must be an encoding that iconv knows, such as UTF-8, "
        "windows-1252, latin1 or UTF-16LE",
        encoding));
  }
  std::string text((encoding == "UTF-8" ? 1 : 4) * bytes.size(), '\0');
  auto* from = bytes.data();
  auto* to = text.data();
  auto unread = bytes.size();
  auto room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv(converter, nullptr, nullptr, &to, &room);  // some encodings hold back the last letter
  iconv_close(converter);
  text.resize(text.size() - room);

  if (const auto zero = text.find('\0'); zero != std::string::npos) {
    throw Error(
        fmt::format("{} is not a text file in {}: line {} has a zero byte; save it as CSV, or set "
                    "data.encoding, for example to UTF-16LE",
                    name, encoding, line_after({text.data(), zero})));
  }
  if (unread > 0) {
    throw Error(fmt::format(
        "{}:{}: this line is not {}; {}", name, line_after(text), encoding,
        marked != nullptr
            ? "correct it, since the file's byte-order mark overrides data.encoding"
            : "correct it, or set data.encoding to the file's encoding, such as windows-1252"));
  }
  while (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::size_t CsvRecord::width() const {
  auto count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

const std::string& CsvRecord::cell(std::size_t column) const {
  static const std::string none;
  return column < cells.size() ? cells[column] : none;
}

CsvRecords split_csv(std::string_view text, std::optional<char> separator, std::string_view name) {
  if (text.ends_with('\x1a')) text.remove_suffix(1);  // the end of a file in DOS
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {
    separator = separator.value_or(text[4]);
    text.remove_prefix(5);
  }
  CsvRecords result{separator ? *separator : detect_separator(text), {}};
  CsvScanner scanner(text, result.separator);
  while (auto record = scanner.next()) {
    result.records.push_back(std::move(*record));
    heartbeat();
  }
  if (const int line = scanner.unclosed_quote_line(); line > 0) {
    throw Error(fmt::format("{}:{}: a quote opens here and never closes", name, line));
  }
  if (const auto& lines = scanner.ambiguous_comments(); !lines.empty()) {
    notice(
        fmt::format("{}:{}: leaving out {} line(s) as comments; if this one is a row, put its "
                    "first cell in quotes",
                    name, lines.front(), lines.size()));
  }
  return result;
}

std::size_t most_common(const std::vector<std::size_t>& values) {
  std::map<std::size_t, int> counts{{0, 0}};
  for (const auto value : values) ++counts[value];
  const auto by_count = [](const auto& entry) { return std::pair(entry.second, entry.first); };
  return std::ranges::max_element(counts, {}, by_count)->first;
}

}  // namespace xrun::trainer
