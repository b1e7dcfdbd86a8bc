#include "web/scrollback.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.hpp"

namespace xrun::web {
namespace {

constexpr std::size_t height = 100;
constexpr std::size_t width = 10'000;  // a longer line goes on in the next
constexpr std::string_view restart_mark = "--- xrun: restart ";

// Returns the offset so many characters after `start`, or the end.
std::size_t skip(std::string_view text, std::size_t start, std::size_t characters) {
  for (; characters > 0 && start < text.size(); --characters) next_code_point(text, start);
  return start;
}

// Returns the length of the text, less that of a last character whose end is still to come.
std::size_t whole_characters(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(text.size(), 3); ++back) {
    const char c = text[text.size() - back];
    if (is_utf8_tail(c)) continue;
    const auto length = std::countl_one(static_cast<unsigned char>(c));
    return text.size() - (std::cmp_greater(length, back) ? back : 0);
  }
  return text.size();
}

bool is_control(char c) { return is_ascii(c) && c < ' ' && c != '\t'; }

}  // namespace

std::string Scrollback::render(std::string_view output) {
  Scrollback screen;
  screen.write(output);
  return join(screen.lines(), "\n");
}

void Scrollback::write(std::string_view output) {
  std::string_view rest = pending_.append(output);
  while (!rest.empty()) {
    std::size_t taken = 1;
    if (rest.front() == '\033') {
      taken = take_escape(rest);
    } else if (!is_control(rest.front())) {
      const std::string_view part = rest.substr(0, width);
      taken = std::ranges::find_if(part, is_control) - part.begin();
      if (taken == part.size()) taken = whole_characters(part);
      put(rest.substr(0, taken));
    } else if (rest.front() == '\b') {
      obey('D', 1);
    } else if (is_one_of(rest.front(), "\r\n")) {
      column_ = 0;
      if (rest.front() == '\n') go_to_row(row_ + 1);
    }
    if (taken == 0) break;
    rest.remove_prefix(taken);
  }
  pending_ = std::string(rest);
}

std::size_t Scrollback::take_escape(std::string_view rest) {
  constexpr std::size_t longest = 4096;
  const std::string_view part = rest.substr(0, longest);
  if (part.size() < 3) return 0;
  if (part[1] != '[' && part[1] != ']') return is_one_of(part[1], "()") ? 3 : 2;
  const std::size_t end = part[1] == ']' ? part.find_first_of("\a\033\n", 2)
                                         : part.find_first_not_of("0123456789;:<=>? ", 2);
  if (end == std::string_view::npos) return part.size() < longest ? 0 : 2;
  if (part[1] == ']') return end + (part[end] == '\a' ? 1 : 0);
  obey(part[end], std::min(parse_index(part.substr(2, end - 2)).value_or(0), height));
  return end + 1;
}

void Scrollback::obey(char command, std::size_t number) {
  const std::size_t count = std::max<std::size_t>(number, 1);
  if (is_one_of(command, "AF")) go_to_row(row_ - std::min(count, row_ - top_));
  if (is_one_of(command, "BE")) go_to_row(std::min(row_ + count, lines_.size() - 1));
  if (is_one_of(command, "EF")) column_ = 0;
  if (command == 'C') column_ = std::min(column_ + count, width);
  if (command == 'D') column_ -= std::min(count, column_);
  if (command == 'G') column_ = count - 1;
  std::string& line = lines_[row_];
  if (command == 'K' && number == 2) line.clear();
  if (is_one_of(command, "JK") && number == 0) line.resize(skip(line, 0, column_));
  if (command == 'J' && number == 0) lines_.resize(row_ + 1);
}

void Scrollback::put(std::string_view text) {
  if (column_ == 0 && text.starts_with(restart_mark)) {
    go_to_row(lines_.size() - (lines_.back().empty() ? 1 : 0));
    const std::string_view number = text.substr(restart_mark.size());
    if (const auto attempt = parse_index(number.substr(0, number.find(' '))))
      restarts_.emplace(static_cast<int>(*attempt), top_ = row_);
  }
  if (column_ >= width) {
    column_ = 0;
    go_to_row(row_ + 1);
  }
  std::string& line = lines_[row_];
  if (column_ > 0) line.append(column_ - std::min(column_, count_code_points(line)), ' ');
  const std::size_t characters = count_code_points(text);
  const std::size_t start = skip(line, 0, column_);
  line.replace(start, skip(line, start, characters) - start, text);
  column_ += characters;
}

void Scrollback::go_to_row(std::size_t row) {
  row_ = row;
  if (row >= lines_.size()) lines_.resize(row + 1);
  top_ = std::max(top_, lines_.size() - std::min(lines_.size(), height));
}

}  // namespace xrun::web
