#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launchers/probe.hpp"
#include "launchers/slurm/answers.hpp"

// Runs Slurm's commands. Unless it says otherwise, each throws an Error with Slurm's reason.
namespace xrun::launchers::slurm {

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
// Returns no rows if the site has no accounting or that is down, and nothing after a timeout.
std::optional<std::vector<Row>> sacct(const Query& query, Seconds timeout);
void scancel(const std::string& clusters, std::vector<std::string> options,
             const std::vector<std::string>& ids);

// Checks for `xrun doctor` that the commands work and that the controller answers.
Finding probe(const config::Value& settings, bool is_needed);

}  // namespace xrun::launchers::slurm
