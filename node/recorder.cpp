#include "node/recorder.hpp"

#include <fmt/format.h>
#include <utime.h>

#include <utility>

#include "base/host.hpp"
#include "job/metrics/reader.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// Readers wait for a line's newline, and without it the next attempt would continue that line.
void end_last_line_of_metrics(const job::JobDir& dir) {
  try {
    if (size_of(dir.metrics()) == 0) return;
    const AppendFile ends_it_on_opening(dir.metrics());
  } catch (const Error&) {
    return;  // the file is the program's, which may have made it read-only
  }
}

}  // namespace

Recorder::Recorder(job::JobDir dir) : dir_(std::move(dir)), events_(dir_) {
  const job::History history = job::read_history(dir_);
  attempts_ = static_cast<int>(history.attempts.size());
  restarts_used_ = history.restarts_used;
}

int Recorder::begin_attempt(const std::vector<std::string>& hosts) {
  if (attempts_ > 0) {
    end_last_line_of_metrics(dir_);
    job::note_restart(dir_);
  }
  events_.attempt_started(attempts_, hosts);
  // Readers look again only at sweeps that have changed, and no driver may know of this attempt.
  if (attempts_ > 0) ::utime(dir_.path.parent_path().c_str(), nullptr);
  logs_.clear();
  allow_open_files(6 * hosts.size());
  for (int rank = 0; std::cmp_less(rank, hosts.size()); ++rank) {
    AppendFile file(dir_.log(rank));
    if (attempts_ > 0) file.append(fmt::format("--- xrun: restart {} ---\n", attempts_));
    logs_.push_back({std::move(file), size_of(dir_.log(rank))});
  }
  return attempts_++;
}

void Recorder::output(int rank, std::string_view bytes) {
  if (rank >= 0 && std::cmp_less(rank, logs_.size())) logs_[rank].file.append(bytes);
}

std::string Recorder::log_tail(int rank) const {
  constexpr std::size_t lines = 20;
  if (rank < 0 || std::cmp_greater_equal(rank, logs_.size())) return "";
  return last_lines(dir_.log(rank), lines, logs_[rank].start);
}

void Recorder::finished(const job::Outcome& outcome) {
  if (size_of(dir_.events()) == 0) {
    throw Error(fmt::format(
        "the program removed xrun's own files in {}. Have it clear a subfolder instead.",
        dir_.path.string()));
  }
  end_last_line_of_metrics(dir_);
  events_.finished(outcome, job::size_of_metrics(dir_));
}

void Recorder::restarting(const job::Failure& cause, bool uses_restart) {
  events_.restarting(cause, uses_restart);
  restarts_used_ += uses_restart ? 1 : 0;
}

}  // namespace xrun::node
