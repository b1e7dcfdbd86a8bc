#include "launchers/node/recorder.hpp"

#include <fmt/format.h>
#include <utime.h>

#include <utility>

#include "config/error.hpp"
#include "launchers/system/host.hpp"

namespace xrun::launchers {

Recorder::Recorder(job::JobDir dir) : dir_(std::move(dir)), events_(dir_) {
  const job::History history = job::read_history(dir_);
  attempts_ = static_cast<int>(history.attempts.size());
  restarts_used_ = history.restarts_used;
}

int Recorder::begin_attempt(const std::vector<std::string>& hosts) {
  events_.attempt_started(attempts_, hosts);
  // Readers look again only at sweeps that have changed, and no driver may know of this attempt.
  if (attempts_ > 0) ::utime(dir_.path.parent_path().c_str(), nullptr);
  logs_.clear();
  allow_open_files(6 * hosts.size());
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

void Recorder::finished(const job::Outcome& outcome) {
  if (job::size_of(dir_.events()) == 0) {
    throw Error(fmt::format(
        "the program removed xrun's own files in {}. Have it clear a subfolder instead.",
        dir_.path.string()));
  }
  events_.finished(outcome);
}

void Recorder::restarting(const job::Failure& cause, bool uses_restart) {
  events_.restarting(cause, uses_restart);
  restarts_used_ += uses_restart ? 1 : 0;
}

}  // namespace xrun::launchers
