#include "cli/views/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/views/run_views.hpp"
#include "job/secrets.hpp"
#include "results/metric_kinds.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::cli {
namespace {

constexpr Seconds time_between_plain_lines{10};
constexpr int failures_shown_with_log = 3;

std::string progress_bar(double fraction) {
  constexpr int cells = 20;
  fraction = std::isfinite(fraction) ? std::clamp(fraction, 0.0, 1.0) : 0;
  std::string bar;
  for (int cell = 0; cell < cells; ++cell) bar += cell < std::lround(fraction * cells) ? "━" : "·";
  return fmt::format("{} {:3.0f}%", bar, fraction * 100);
}

job::ByKey<double> last_values_of(job::SeriesSet<job::Tally>& series) {
  job::ByKey<double> values;
  for (const auto& [name, repeats] : series.named().series) {
    for (const job::Tally* tally : repeats)
      values[name] += tally->summary().last / static_cast<double>(repeats.size());
  }
  return values;
}

}  // namespace

Progress::Progress(const job::SweepDir& dir, job::SweepState& state, const std::vector<int>& jobs,
                   bool echo)
    : dir_(dir), state_(state) {
  state_.refresh();
  for (const int index : jobs) {
    if (!state_[index].outcome) watched_[index].attempts = state_[index].attempts;
  }
  total_ = watched_.size();
  if (!echo || watched_.empty()) return;
  echoed_job_ = watched_.begin()->first;
  const bool is_resumed = state_[echoed_job_].attempts > 0;
  echo_.emplace(is_resumed ? size_of(dir.readable(echoed_job_).log(0)) : 0);
}

void Progress::add(int index) {
  watched_[index];
  ++total_;
}

void Progress::update() {
  if (is_terminal_lent()) return void(live_lines_ = 0);
  erase_live_lines();
  // An unreadable file must not end this command, because that would end its jobs too.
  const auto tolerate = [this](const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (errors_told_.insert(error.what()).second) say(error.what());
    }
  };
  tolerate([this] { state_.refresh(); });
  if (echo_) tolerate([this] { echo_->copy_without_waiting(dir_.readable(echoed_job_).log(0)); });
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    const int index = entry->first;
    Watched& job = entry->second;
    const job::DriverRecord& record = state_[index];
    if (record.outcome) {
      tolerate([&] { announce_end(index, job, *record.outcome); });
      entry = watched_.erase(entry);
      continue;
    }
    // A job that the launcher still holds back has no files to look at.
    if (!record.handle.empty()) tolerate([&] { refresh_job(index, job); });
    if (job.status == job::Status::queued && !record.detail.empty() && entry == watched_.begin() &&
        std::exchange(last_detail_, record.detail) != record.detail) {
      tolerate([&] {
        print(fmt::format("{} waits: {}\n", title(index, job), printable(record.detail)));
      });
    }
    ++entry;
  }
  if (screen_.is_terminal && (!echo_ || echo_->is_at_line_start()))
    tolerate([this] { draw_live_lines(); });
}

void Progress::refresh_job(int index, Watched& job) {
  const job::JobDir dir = dir_.readable(index);
  const job::History history = job::read_history(dir);
  job.status = job::current_state(state_[index], history).status;
  if (job.status != job::Status::running) return;

  if (const std::size_t attempts = history.attempts.size();
      std::exchange(job.attempts, attempts) < attempts) {
    job.started = job.last_line = Clock::now();
    const bool follows_failure = std::cmp_greater(attempts, state_[index].attempts + 1) &&
                                 history.attempts[attempts - 2].failure;
    if (follows_failure) {
      print(fmt::format("{} restarted: {}\n", title(index, job),
                        printable(history.attempts[attempts - 2].failure->reason)));
    } else if (!screen_.is_terminal && !echo_) {
      print(title(index, job) + " started\n");
    }
  }
  if (!job.reader) job.reader.emplace(dir);
  bool has_news = false;
  const auto take = [&](const job::MetricPoint& point) {
    job.series.add(point);
    has_news = true;
  };
  job.reader->read(take, &history);
  if (has_news) job.last_values = last_values_of(job.series);
  if (!screen_.is_terminal && !job.last_values.empty() &&
      Clock::now() - job.last_line >= time_between_plain_lines) {
    job.last_line = Clock::now();
    print(describe_running(index, job) + '\n');
  }
}

void Progress::announce_end(int index, Watched& job, const job::Outcome& outcome) {
  ++ended_[outcome.status];
  if (echo_) echo_->copy_rest(dir_.readable(echoed_job_).log(0));
  const bool went_wrong =
      outcome.status == job::Status::failed || outcome.status == job::Status::lost;
  if (!went_wrong && (screen_.is_terminal || echo_)) return;  // the final table shows it
  std::string text = title(index, job) + " " +
                     screen_.paint(job::status_name(outcome.status), colour_of(outcome.status));
  if (!went_wrong || !outcome.failure) return print(text + '\n');
  job::Failure failure = *outcome.failure;
  if (++failures_shown_ > failures_shown_with_log) failure.log.clear();
  print(text + ": " + render_failure(failure, screen_));
}

std::string Progress::title(int index, Watched& job) const {
  if (!job.label) job.label = printable(join(job::read_masked_spec(dir_.spec(index)).swept, " "));
  return job.label->empty() ? fmt::format("job {}", index)
                            : fmt::format("job {} ({})", index, *job.label);
}

std::string Progress::describe_running(int index, Watched& job) const {
  std::string line = title(index, job) + "  ";
  if (const auto progress = job.last_values.find("progress"); progress != job.last_values.end()) {
    line += screen_.is_terminal ? progress_bar(progress->second)
                                : fmt::format("{:.0f}%", progress->second * 100);
    line += "  ";
  }
  line += format_duration(Clock::now() - job.started);
  std::vector<std::string> names;
  names.reserve(job.last_values.size());
  for (const auto& [name, value] : job.last_values) names.push_back(name);
  for (const std::string& name : results::main_metrics(names, 3)) {
    line += fmt::format("  {} {}", printable(name), format_metric(job.last_values.at(name)));
  }
  return line;
}

void Progress::say(const std::string& text) { print("xrun: " + printable(text, true) + '\n'); }

void Progress::print(const std::string& text) {
  erase_live_lines();
  const bool ends_output = echo_ && !echo_->is_at_line_start() && screen_.is_terminal;
  write_out(stderr, ends_output ? '\n' + text : text);
}

void Progress::close() {
  erase_live_lines();
  if (echo_ && !echo_->is_at_line_start()) write_out(stdout, "\n");
}

void Progress::erase_live_lines() {
  if (live_lines_ > 0) write_out(stderr, fmt::format("\r\033[{}A\033[J", live_lines_));
  live_lines_ = 0;
}

void Progress::draw_live_lines() {
  screen_ = Screen::of(stderr);  // it may have been resized
  const std::size_t room = std::min<std::size_t>(screen_.rows / 2, 16);
  std::string text;
  std::size_t running = 0;
  for (auto& [index, job] : watched_) {
    if (job.status != job::Status::running || ++running > room) continue;
    text += fit(describe_running(index, job), screen_.columns - 1) + '\n';
    ++live_lines_;
  }
  if (total_ > 1 || running == 0) {
    std::string summary = fmt::format("{} running, {} waiting", running, watched_.size() - running);
    for (const auto& [status, count] : ended_)
      summary += fmt::format(", {} {}", count, job::status_name(status));
    text += screen_.paint(fit(summary, screen_.columns - 1), Colour::dim) + '\n';
    ++live_lines_;
  }
  write_out(stderr, text);
}

}  // namespace xrun::cli
