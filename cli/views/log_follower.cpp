#include "cli/views/log_follower.hpp"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "base/terminal.hpp"

namespace xrun::cli {

bool LogFollower::copy_some(const Path& log, std::size_t most) {
  if (std::ferror(stdout) != 0) return false;  // nobody reads it any more
  if (size_of(log) < offset_) offset_ = 0;     // the job has started anew
  const std::string bytes = read_file(log, offset_, most).value_or("");
  if (bytes.empty()) return false;
  write_out(stdout, bytes);
  offset_ += bytes.size();
  is_at_line_start_ = bytes.back() == '\n';
  return true;
}

void LogFollower::copy_without_waiting(const Path& log) {
  pollfd output{STDOUT_FILENO, POLLOUT, 0};
  int pieces_left = 256;
  while (pieces_left-- > 0 && ::poll(&output, 1, 0) > 0 && copy_some(log, PIPE_BUF)) {
  }
}

void LogFollower::copy_rest(const Path& log) {
  while (copy_some(log)) {
  }
}

}  // namespace xrun::cli
