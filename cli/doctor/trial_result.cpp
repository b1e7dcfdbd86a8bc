#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "cli/doctor/trial_job.hpp"
#include "cli/follow.hpp"
#include "job/json.hpp"

namespace xrun::cli::doctor {
namespace {

void report_failure(Finding& found, const job::SweepDir& dir, const job::Failure& failure) {
  constexpr std::size_t most_lines = 6;
  found.facts.put("sweep", dir.name());
  found.report(Verdict::failed, failure.reason, "");
  const auto log = lines_of(failure.log);
  for (std::size_t i = log.size() - std::min(log.size(), most_lines); i < log.size(); ++i)
    found.lines.push_back("| " + fit(printable(log[i]), 400));

  const std::string verb = failure.rank > 0 ? fmt::format("logs --rank {}", *failure.rank)
                           : failure.rank   ? "logs"
                                            : "show";
  found.remedies.push_back(fmt::format("The run is kept. See {}.", command_for(verb, dir)));
}

std::string format_latency(double seconds) {
  return seconds < 1e-3 ? fmt::format("{:.1f} us", seconds * 1e6)
                        : fmt::format("{:.1f} ms", seconds * 1e3);
}

// A rank reports only after it has checked its sums. The job is as fast as its slowest rank.
void report_speed(Finding& found, const job::SweepDir& dir,
                  const std::vector<job::RankRecord>& ranks) {
  std::string backend;
  std::string device;
  std::vector<std::string> hosts;
  double latency = 0;
  double bandwidth = std::numeric_limits<double>::max();
  for (const job::RankRecord& rank : ranks) {
    try {
      const job::Json report = job::Json::parse(rank.report);
      backend = report.at("backend");
      device = report.at("device");
      latency = std::max(latency, report.at("latency_seconds").get<double>());
      bandwidth = std::min(bandwidth, report.at("bytes_per_second").get<double>());
    } catch (const job::Json::exception&) {
      return report_failure(
          found, dir,
          {fmt::format("rank {} on {} did not confirm its sum", rank.rank, rank.host), rank.rank});
    }
    if (hosts.empty() || hosts.back() != rank.host) hosts.push_back(rank.host);
  }
  device = device.substr(0, device.find(':'));
  found.facts.put("backend", backend);
  found.facts.put("device", device);
  found.facts.put("ranks", static_cast<int>(ranks.size()));
  found.facts.put("hosts", list_of(hosts));
  found.lines.push_back(fmt::format("launcher {}, backend {} ({}), {} on {}",
                                    found.facts.at("launcher").text(), backend, device,
                                    counted(ranks.size(), "rank"), join_briefly(hosts)));
  if (ranks.size() == 1) {
    found.lines.emplace_back("the sum is right; one rank has no speed to measure");
    return;
  }
  found.facts.put("latency_seconds", latency);
  found.facts.put("bytes_per_second", bandwidth);
  found.lines.push_back(fmt::format("the sum is right on every rank; latency {}, bandwidth {}/s",
                                    format_latency(latency), format_bytes(bandwidth)));
}

}  // namespace

void judge_trial(Finding& found, const job::SweepDir& dir, const job::DriverRecord& record,
                 const std::string& lateness) {
  if (!record.outcome) {
    report_failure(found, dir, {lateness.empty() ? "interrupted" : lateness});
    found.report(Verdict::failed, "it could not be stopped",
                 fmt::format("Stop it with {}.", command_for("cancel", dir)));
  } else if (record.outcome->status == job::Status::succeeded) {
    const job::History history = job::read_history(dir.readable(0));
    if (history.attempts.empty() || history.attempts.back().ranks.empty())
      return report_failure(found, dir, {"the job ended, but its files did not arrive here"});
    report_speed(found, dir, history.attempts.back().ranks);
  } else if (!lateness.empty()) {
    found.remedies.emplace_back("Remove the obstacle, or wait longer with --timeout.");
    report_failure(found, dir, {lateness});
  } else {
    const job::Failure unknown{fmt::format("the job is {}", status_name(record.outcome->status))};
    report_failure(found, dir, record.outcome->failure.value_or(unknown));
  }
}

}  // namespace xrun::cli::doctor
