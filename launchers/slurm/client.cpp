#include "launchers/slurm/client.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <initializer_list>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers::slurm {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

class NoAnswer : public Error {
 public:
  using Error::Error;
};

std::vector<std::string> on_clusters(const std::string& clusters, std::vector<std::string> argv) {
  if (!clusters.empty()) argv.push_back("--clusters=" + clusters);
  return argv;
}

}  // namespace

Environment client_environment(Environment environment) {
  const bool is_in_job = environment.contains("SLURM_JOB_ID");
  std::erase_if(environment, [&](const auto& variable) {
    const std::string& name = variable.first;
    if (starts_with_any(name, {"SQUEUE_", "SACCT_", "SCANCEL_", "SBATCH_ARRAY", "SBATCH_ERROR"}) ||
        name == "SBATCH_WAIT" || name == "XRUN_TOKEN") {
      return true;
    }
    if (!is_in_job || starts_with_any(name, {"SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS"})) {
      return false;
    }
    return starts_with_any(name, {"SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", "SBATCH_CPU_BIND",
                                  "SBATCH_MEM_BIND", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                  "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"});
  });
  return environment;
}

std::string call(const std::vector<std::string>& argv, Seconds timeout,
                 const Environment& environment) {
  CommandResult result = run_command({argv, environment}, timeout);
  // Slurm signals all processes of a job that it ends, and does so twice at the time limit.
  for (int tries = 1; tries < 3 && result.status.signal == SIGTERM; ++tries) {
    result = run_command({argv, environment}, timeout);
  }
  if (result.status.succeeded()) return std::move(result.output);
  const std::string message = fmt::format("{} failed: {}", argv.front(), error_of(result));
  if (result.timed_out) throw NoAnswer(message);
  throw Error(message);
}

Site read_site(Seconds timeout) {
  try {
    return parse_site(call({"scontrol", "show", "config"}, timeout));
  } catch (const Error&) {
    return {};
  }
}

// The script has the options too, but there a variable such as SBATCH_PARTITION would beat them.
Submission sbatch(const std::vector<std::string>& options, const Path& script) {
  std::vector<std::string> argv{"sbatch", "--parsable"};
  argv.insert(argv.end(), options.begin(), options.end());
  argv.push_back(script);
  try {
    return parse_sbatch(
        run_command({argv, client_environment(current_environment())}, 2 * usual_timeout));
  } catch (const Error& error) {
    return {.message = fmt::format("{}. Run xrun on a login node of the cluster", error.what())};
  }
}

std::vector<Row> squeue(const Query& query, Seconds timeout) {
  std::vector<std::string> argv{"squeue",
                                "--noheader",
                                "--all",
                                "--array",
                                "--states=all",
                                fmt::format("--user={}", fmt::join(query.users, ",")),
                                fmt::format("--Format={}", squeue_format)};
  if (!query.names.empty()) argv.push_back(fmt::format("--name={}", fmt::join(query.names, ",")));
  return parse_squeue(call(on_clusters(query.clusters, std::move(argv)), timeout));
}

std::optional<std::vector<Row>> sacct(const Query& query, Seconds timeout) {
  if (query.array_ids.empty()) return std::vector<Row>();
  try {
    return parse_sacct(
        call(on_clusters(query.clusters, {"sacct", "--noheader", "--parsable2", "--allocations",
                                          fmt::format("--jobs={}", fmt::join(query.array_ids, ",")),
                                          fmt::format("--format={}", sacct_format)}),
             timeout));
  } catch (const NoAnswer&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::vector<Row>();
  }
}

// The tasks of an array go in one word, which makes them one request.
void scancel(const std::string& clusters, std::vector<std::string> options,
             const std::vector<std::string>& ids) {
  if (ids.empty()) return;
  options.insert(options.begin(), {"scancel", "--quiet"});
  std::vector<std::string> argv = on_clusters(clusters, std::move(options));
  std::map<std::string, std::vector<std::string>> tasks;
  for (const std::string& id : ids) {
    const std::vector<std::string> parts = split(id, '_');
    (parts.size() == 1 ? argv : tasks[parts.front()]).push_back(parts.back());
  }
  for (const auto& [array, numbers] : tasks) {
    argv.push_back(fmt::format("{}_[{}]", array, fmt::join(numbers, ",")));
  }
  call(argv);
}

}  // namespace xrun::launchers::slurm
