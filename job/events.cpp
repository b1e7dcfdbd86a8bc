#include "xrun/job/events.hpp"

#include <algorithm>
#include <array>

#include "job/event_log.hpp"
#include "job/json.hpp"

namespace xrun::job {
namespace {

constexpr auto status_names = std::to_array<std::string_view>(
    {"queued", "running", "succeeded", "failed", "cancelled", "pruned", "lost", "unknown"});

void apply_event(History& history, const std::string& name, const Json& event) {
  if (name == "started") {
    Attempt attempt{.started = event.at("time")};
    for (int rank = 0; const Json& host : event.at("hosts")) {
      attempt.ranks.push_back({.rank = rank++, .host = host});
    }
    history.attempts.push_back(std::move(attempt));
    history.outcome.reset();
  }
  if (history.attempts.empty()) return;
  Attempt& attempt = history.attempts.back();
  if (name == "rank_ended") {
    auto rank = event.get<RankRecord>();
    const auto place = static_cast<std::size_t>(rank.rank);
    if (place < attempt.ranks.size()) attempt.ranks[place] = std::move(rank);
  } else if (name == "settled") {
    history.settled = event.get<SettledConfig>();
  } else if (name == "restarting") {
    attempt.ended = event.at("time").get<double>();
    attempt.failure = event.at("failure").get<Failure>();
    history.restarts_used += event.at("uses_restart").get<bool>() ? 1 : 0;
  } else if (name == "finished") {
    history.outcome = event.get<Outcome>();
    history.metrics_bytes = event.value("metrics_bytes", std::uint64_t{0});
    attempt.ended = event.at("time").get<double>();
    attempt.failure = history.outcome->failure;
    if (!history.outcome->interrupted) history.restarts_used = 0;
  }
}

}  // namespace

std::string_view status_name(Status status) {
  return status_names.at(static_cast<std::size_t>(status));
}

std::optional<Status> parse_status(std::string_view name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end()) return std::nullopt;
  return static_cast<Status>(found - status_names.begin());
}

std::optional<int> Outcome::exit_code() const {
  if (status == Status::succeeded) return 0;
  if (!failure) return std::nullopt;
  return failure->signal ? 128 + *failure->signal : failure->exit_code;
}

History read_history(const JobDir& dir) {
  History history;
  read_events(dir.events(), 0, [&](const std::string& name, const Json& event) {
    apply_event(history, name, event);
  });
  return history;
}

void EventLog::attempt_started(int attempt, const std::vector<std::string>& hosts) {
  file_.append(event_line(
      "started", {{"attempt", attempt}, {"xrun_version", xrun_version()}, {"hosts", hosts}}));
}

void EventLog::rank_ended(const RankRecord& rank) { file_.append(event_line("rank_ended", rank)); }

void EventLog::settled(const SettledConfig& config) { file_.append(event_line("settled", config)); }

void EventLog::restarting(const Failure& cause, bool uses_restart) {
  file_.append(event_line("restarting", {{"failure", cause}, {"uses_restart", uses_restart}}));
}

void EventLog::finished(const Outcome& outcome, std::uint64_t metrics_bytes) {
  Json fields = outcome;
  fields["metrics_bytes"] = metrics_bytes;
  file_.append(event_line("finished", std::move(fields)));
  file_.flush();
}

}  // namespace xrun::job
