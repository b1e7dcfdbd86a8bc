#include "runner/terminal/log_follower.hpp"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "runner/terminal/style.hpp"

namespace xrun::runner {

bool LogFollower::copy_some(const job::Path& log, std::size_t most) {
  if (std::ferror(stdout) != 0) return false;  // nobody reads it any more
  const std::string bytes = job::read_file(log, offset_, most).value_or("");
  if (bytes.empty()) return false;
  write_out(stdout, bytes);
  offset_ += bytes.size();
  is_at_line_start_ = bytes.back() == '\n';
  return true;
}

void LogFollower::copy_without_waiting(const job::Path& log) {
  pollfd output{STDOUT_FILENO, POLLOUT, 0};
  int pieces_left = 256;
  while (pieces_left-- > 0 && ::poll(&output, 1, 0) > 0 && copy_some(log, PIPE_BUF)) {
  }
}

void LogFollower::copy_rest(const job::Path& log) {
  while (copy_some(log)) {
  }
}

}  // namespace xrun::runner
