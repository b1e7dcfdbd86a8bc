#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"

// Reads what Slurm's commands print. Sites wrap them, so lines of no known form are skipped.
namespace xrun::launchers::slurm {

// What squeue or sacct knows of one job, or one task of an array.
struct Row {
  std::string id;  // "123", or "123_4" for a task
  std::string name;
  int task = 0;
  std::string state;
  std::string reason;
  ExitStatus exit;
  int requeues = 0;
  bool is_preempted = false;
  std::optional<Seconds> time_left;
  std::string script;  // the name of its file; only squeue tells

  bool is_running() const { return state == "RUNNING"; }
  bool is_pending() const;
  // A state that this version does not know counts as alive.
  bool has_ended() const;
};

// The array's part of a row's id.
std::string array_id(const std::string& id);

inline constexpr const char* squeue_format =
    "ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,RestartCnt:|,PreemptTime:|,TimeLeft:|,Name:|,"
    "Reason:|,Command:";
inline constexpr const char* sacct_format = "JobID,State,ExitCode,JobName";

std::vector<Row> parse_squeue(std::string_view output);
std::vector<Row> parse_sacct(std::string_view output);

struct Site {
  std::string cluster;  // empty if it is not known
  std::size_t largest_array = 1001;
};

// Reads the output of `scontrol show config`.
Site parse_site(std::string_view output);

struct Submission {
  enum class Result {
    accepted,
    refused,
    queue_full,  // refused, since the user has too many jobs queued
    unknown,     // Slurm may or may not have taken it
  };

  Result result = Result::refused;
  std::string id;
  std::string message;  // sbatch's errors or warnings
};

Submission parse_sbatch(const CommandResult& sbatch);

// Joins a command's error lines without their prefixes. If there are none, it says how it ended.
std::string error_of(const CommandResult& command);

}  // namespace xrun::launchers::slurm
