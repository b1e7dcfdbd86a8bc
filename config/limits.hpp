#pragma once

#include <cstddef>

#include "xrun/config/value.hpp"

namespace xrun::config {

// Input past these is refused, so that no config can exhaust the stack or the memory.
inline constexpr std::size_t max_file_bytes = std::size_t{16} << 20;
inline constexpr int max_depth = 200;
inline constexpr std::size_t max_values = 2'000'000;
inline constexpr std::size_t max_text_bytes = std::size_t{64} << 20;
inline constexpr std::size_t max_integer_digits = 4300;  // Python's own limit
inline constexpr std::size_t max_jobs = 100'000;

// Counts one level of a recursion while it lives, and refuses a level past max_depth.
class Nesting {
 public:
  Nesting(int& depth, const Origin& place);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

// Counts the values that aliases and interpolations stand for, as if each were written out.
class SizeBudget {
 public:
  void spend(const Value& value, const Origin& place, int depth = 0);
  bool is_exceeded() const { return values_ > max_values || bytes_ > max_text_bytes; }

 private:
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace xrun::config
