#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launchers/builtin.hpp"
#include "launchers/probe.hpp"

// Runs Slurm's commands and reads what they print. Sites wrap them, so lines of no known form are
// skipped. Unless it says otherwise, a command that fails throws an Error with Slurm's reason.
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

std::vector<Row> parse_squeue(std::string_view output);
std::vector<Row> parse_sacct(std::string_view output);

struct Site {
  std::string cluster;  // empty if it is not known
  std::size_t largest_array = 1001;
};

// Reads the output of `scontrol show config`.
Site parse_site(std::string_view output);

// Reads sinfo's lines of "CORES|GRES", and returns how many cores each GPU may have on all of those
// nodes, or 0. An eighth of the cores is left over, since sites keep some for the system.
int parse_cores_a_gpu(std::string_view output);

struct Submission {
  enum class Result {
    accepted,
    refused,
    queue_full,  // refused, since the user has too many jobs queued
    site_full,   // refused, since all users together have
    unknown,     // Slurm may or may not have taken it
  };

  Result result = Result::refused;
  std::string id;
  std::string message;  // sbatch's errors or warnings
};

Submission parse_sbatch(const CommandResult& sbatch);

inline constexpr Seconds usual_timeout{30};

// Removes the variables of an enclosing job, which would break the new job's srun, and the user's
// defaults that would change what Slurm's commands print.
Environment client_environment(Environment environment);

// Returns the command's output.
std::string call(const std::vector<std::string>& argv, Seconds timeout = usual_timeout,
                 const Environment& environment = client_environment(current_environment()));

// These two do not throw. What cannot be learnt about the site keeps its default.
Site read_site(Seconds timeout = usual_timeout);
Submission sbatch(const std::vector<std::string>& options, const Path& script);

struct Query {
  std::string clusters;         // empty for the local one
  std::set<std::string> names;  // none: any name
  std::set<std::string> users;
  std::set<std::string> array_ids;
};

// The jobs that the controller still knows, ended ones too.
std::vector<Row> squeue(const Query& query, Seconds timeout);
std::vector<Row> squeue(const std::string& id);
// Whether this user has an unfinished job, in this account if one is named. It does not throw.
bool has_queued_jobs(const std::string& clusters, const std::string& account);
// Reads the output of `scontrol show node`. Returns nothing if it has no address.
std::string parse_node_address(std::string_view output);
// Returns no rows if the site has no accounting or that is down, and nothing after a timeout.
std::optional<std::vector<Row>> sacct(const Query& query, Seconds timeout);
void scancel(const std::string& clusters, std::vector<std::string> options,
             const std::vector<std::string>& ids);

// Checks for `xrun doctor` that the commands work and that the controller answers.
Finding probe(const config::Value& settings, bool is_needed);

}  // namespace xrun::launchers::slurm
