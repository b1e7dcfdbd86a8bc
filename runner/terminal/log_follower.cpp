#include "runner/terminal/log_follower.hpp"

#include <cstdio>

#include "runner/terminal/style.hpp"

namespace xrun::runner {

bool LogFollower::copy_some(const job::Path& log) {
  if (std::ferror(stdout) != 0) return false;  // nobody reads it any more
  const std::string bytes = job::read_file(log, offset_, 1 << 20).value_or("");
  if (bytes.empty()) return false;
  write_out(stdout, bytes);
  offset_ += bytes.size();
  is_at_line_start_ = bytes.back() == '\n';
  return true;
}

void LogFollower::copy_rest(const job::Path& log) {
  while (copy_some(log)) {
  }
}

}  // namespace xrun::runner
