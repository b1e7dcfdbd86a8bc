#include "launchers/node/recorder.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <utility>

namespace xrun::launchers {
namespace {

// Every rank's log stays open, and the usual limit is 1024 files.
void allow_open_files(std::size_t count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count) return;
  limit.rlim_cur = std::min<rlim_t>(count, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Recorder::Recorder(job::JobDir dir) : dir_(std::move(dir)), events_(dir_) {
  const job::History history = job::read_history(dir_);
  attempts_ = static_cast<int>(history.attempts.size());
  restarts_used_ = history.restarts_used;
}

int Recorder::begin_attempt(const std::vector<std::string>& hosts) {
  events_.attempt_started(attempts_, hosts);
  logs_.clear();
  allow_open_files(4 * hosts.size() + 256);
  for (int rank = 0; std::cmp_less(rank, hosts.size()); ++rank) {
    job::AppendFile file(dir_.log(rank));
    if (attempts_ > 0) file.append(fmt::format("--- xrun: restart {} ---\n", attempts_));
    logs_.push_back({std::move(file), job::size_of(dir_.log(rank))});
  }
  return attempts_++;
}

void Recorder::output(int rank, std::string_view bytes) {
  if (rank >= 0 && std::cmp_less(rank, logs_.size())) logs_[rank].file.append(bytes);
}

std::string Recorder::log_tail(int rank) const {
  constexpr std::size_t lines = 20;
  if (rank < 0 || std::cmp_greater_equal(rank, logs_.size())) return "";
  return job::last_lines(dir_.log(rank), lines, logs_[rank].start);
}

void Recorder::restarting(const job::Failure& cause, bool uses_restart) {
  events_.restarting(cause, uses_restart);
  restarts_used_ += uses_restart ? 1 : 0;
}

}  // namespace xrun::launchers
