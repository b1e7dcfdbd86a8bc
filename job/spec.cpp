#include "xrun/job/spec.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/files.hpp"
#include "job/json.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::job {

XRUN_JSON_FIELDS(Resources, nodes, min_nodes, procs_per_node, gpus_per_proc, cpus_per_proc, memory,
                 time, grace, join_timeout, hang_timeout, parallel, max_restarts, network, env,
                 workdir, rank_env)
XRUN_JSON_FIELDS(Meeting, endpoint, rendezvous, token_file, nodes_are_replaced)
XRUN_JSON_FIELDS(Code, commit, dirty)
XRUN_JSON_FIELDS(HydraScript, mode, name, config_path, config_name, config_dir)
XRUN_JSON_FIELDS(Restart, config, command, hydra_input)
XRUN_JSON_FIELDS(Recipe, kind, composition, command, cwd, hydra, on_restart)
XRUN_JSON_FIELDS(JobSpec, id, sweep, index, dir, xrun_version, xrun, fingerprint, overrides, swept,
                 config, command, hydra, hydra_input, restart, launcher, launcher_options,
                 resources, scheduler_limits_time, meeting, code, recipe)

int Resources::ranks_per_gpu() const {
  const bool shared = gpus_per_proc > 0 && gpus_per_proc < 1;
  return shared ? static_cast<int>(std::floor(1 / gpus_per_proc + 1e-9)) : 1;
}

int Resources::gpus_per_node() const {
  const int groups = (procs_per_node + ranks_per_gpu() - 1) / ranks_per_gpu();
  return groups * static_cast<int>(std::ceil(gpus_per_proc));
}

bool JobSpec::uses_trainer() const {
  if (command.size() > 2 && command[1] == all_reduce_word) return command[2] != "tcp";
  return !command.empty() && command[0] == trainer_program;
}

std::string_view xrun_version() { return XRUN_VERSION; }

std::string serialize(const JobSpec& spec) {
  Json json{{"format", format_version}};
  json.update(Json(spec));
  try {
    return json.dump(1) + '\n';
  } catch (const Json::type_error&) {
    throw UsageError(
        "an argument, a path or a config value is not valid UTF-8, so the job cannot be stored. "
        "Rename the file, or pass the value through the environment.");
  }
}

JobSpec parse_spec(std::string_view text, const std::string& source) {
  try {
    auto spec = parse_versioned(text, source).get<JobSpec>();
    if (spec.id.empty() || spec.command.empty() || spec.resources.world_size() < 1) {
      throw Error(source + " is not a job spec");
    }
    return spec;
  } catch (const Json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", source, error.what()));
  }
}

JobSpec read_spec(const Path& file) {
  const auto text = read_file(file);
  if (!text) throw Error("there is no job spec at " + file.string());
  return parse_spec(*text, file);
}

}  // namespace xrun::job
