#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace xrun::cli {

// Copies a log to standard output as it grows.
class LogFollower {
 public:
  explicit LogFollower(std::uint64_t offset = 0) : offset_(offset) {}

  // Copies a bounded part of what is new, and says whether there was any.
  bool copy_some(const Path& log, std::size_t most = 1 << 20);
  // Copies only as much as the reader of standard output takes now.
  void copy_without_waiting(const Path& log);
  void copy_rest(const Path& log);
  // Returns false while the output stands in the middle of a line.
  bool is_at_line_start() const { return is_at_line_start_; }

 private:
  std::uint64_t offset_;
  bool is_at_line_start_ = true;
};

}  // namespace xrun::cli
