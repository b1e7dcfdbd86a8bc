#include "runner/library/call.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/exit_codes.hpp"
#include "base/process.hpp"
#include "job/json.hpp"
#include "job/sweep.hpp"
#include "node/rank_files.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

void write_report(const job::Json& fields) {
  const std::string text = job::to_line(fields);
  if (text.size() > node::longest_report) {
    throw Error(fmt::format(
        "the result takes {} bytes, and at most {} can be sent. Write it to Rank::output_dir.",
        text.size(), node::longest_report));
  }
  write_atomically(environment_variable("XRUN_REPORT"), text);
}

int report_exception(const std::string& text) {
  constexpr std::size_t longest_text = 8192;
  fmt::print(stderr, "{}\n", text);
  write_report({{"error", text.substr(0, longest_text)}});
  return exit_failure;
}

RankResult result_of(const job::RankRecord& rank, const job::Failure& cause) {
  const job::Json report = job::Json::parse(rank.report, nullptr, false);
  RankResult result{.host = rank.host};
  if (report.contains("result")) {
    result.value = config::parse_yaml(report["result"].get<std::string>(),
                                      fmt::format("the result of rank {}", rank.rank));
  } else if (report.contains("error")) {
    result.error = report["error"];
  } else if (cause.rank == rank.rank) {
    result.error = cause.reason;
  } else if (rank.exit_code == 0) {
    result.error = "it exited before the function returned";
  } else {
    result.error = "stopped with the job: " + cause.reason;
  }
  return result;
}

}  // namespace

std::string exact_yaml(const config::Value& value, std::string_view what) {
  std::string trouble = "a map's keys must be scalars that differ";
  try {
    std::string text = to_yaml(value);
    if (config::parse_yaml(text, "as YAML") == value) return text;
  } catch (const UsageError& error) {
    trouble += fmt::format(" ({})", error.what());
  }
  throw UsageError(fmt::format("{} cannot be sent: {}", what, trouble));
}

int call_function(const Function& function) {
  const Rank rank = Rank::current();
  try {
    write_report({{"result", exact_yaml(function(rank), "the result")}});
    return exit_success;
  } catch (const std::exception& error) {
    return report_exception(error.what());
  } catch (...) {
    return report_exception("an exception that is no std::exception");
  }
}

LaunchResult collect_results(const job::SweepDir& sweep) {
  const job::JobSpec spec = job::read_spec(sweep.spec(0));
  job::SweepState state(sweep, 1);
  state.refresh();
  const job::History history = job::read_history(sweep.readable(0));
  const job::Outcome outcome = job::current_state(state[0], history);
  if (!job::has_ended(outcome.status)) {
    throw Error(fmt::format("the process that followed run {0} was stopped. See 'xrun wait {0}'.",
                            spec.id));
  }
  const job::Failure cause = outcome.failure.value_or(job::Failure());
  LaunchResult result{spec.id, sweep.readable(0).path, outcome.status, cause.reason};
  if (history.attempts.empty()) {
    result.ranks.resize(spec.resources.world_size(), {.error = cause.reason});
    return result;
  }
  for (const job::RankRecord& rank : history.attempts.back().ranks) {
    const std::string& error = result.ranks.emplace_back(result_of(rank, cause)).error;
    if (cause.rank == rank.rank && error != cause.reason && !error.empty())
      result.error += ": " + error;
    if (result.succeeded() && !result.ranks.back().value) {
      result.status = job::Status::failed;
      result.error = fmt::format("rank {}: {}", rank.rank, error);
    }
  }
  return result;
}

}  // namespace xrun::runner
