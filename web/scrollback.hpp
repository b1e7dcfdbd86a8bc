#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace xrun::web {

// What a terminal with an endless history shows of a program's output: of a progress bar only its
// last state, and no colours.
class Scrollback {
 public:
  static std::string render(std::string_view output);

  // The pieces may end anywhere.
  void write(std::string_view output);
  // The last is empty after a whole line.
  const std::vector<std::string>& lines() const { return lines_; }
  // Has the first line of each restart in a rank's log, by the number of its attempt.
  const std::map<int, std::size_t>& restarts() const { return restarts_; }

 private:
  // Returns how much it has taken, which is nothing if the sequence is not whole yet.
  std::size_t take_escape(std::string_view rest);
  void obey(char command, std::size_t number);
  void put(std::string_view text);
  void go_to_row(std::size_t row);

  std::vector<std::string> lines_{1};
  std::size_t row_ = 0;
  std::size_t column_ = 0;  // in characters
  std::size_t top_ = 0;     // the cursor goes no higher
  std::string pending_;
  std::map<int, std::size_t> restarts_;
};

}  // namespace xrun::web
