#include "job/hydra_inputs.hpp"

#include <fmt/format.h>

#include "config/repository.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::job {
namespace {

using config::Value;

std::map<std::string, std::string> directory_settings() {
  return {{"hydra.run.dir", "${xrun:output_dir}"},
          {"hydra.sweep.dir", "${xrun:output_parent}"},
          {"hydra.sweep.subdir", "${xrun:output_name}"}};
}

void keep_off_rank_zeros_files(Value& hydra) {
  hydra.put("output_subdir", Value());
  hydra.erase_child("callbacks");
  for (const std::string logging : {"job_logging", "hydra_logging"}) {
    const Value* found = hydra.find(logging + ".handlers");
    if (!found || !found->is_map()) continue;
    Value handlers = *found;
    for (auto& [name, handler] : handlers.edit_map()) {
      const Value* file = handler.child("filename");
      if (file && file->is_string() && !file->as_string().starts_with("/dev/"))
        handler.put("filename", file->as_string() + ".rank${xrun:rank}");
    }
    hydra.set(logging + ".handlers", std::move(handlers));
  }
}

RankInput input_with_config(const HydraOptions& script, Value config, int rank) {
  for (const auto& [key, value] : directory_settings()) config.set(key, value);
  if (rank > 0) keep_off_rank_zeros_files(*config.edit_child("hydra"));
  RankInput input{.files = {{config::with_extension(script.config_name), to_yaml(config)}},
                  .folders = {{.flag = "--config-path"}}};
  // Only the script's own calls of compose() need the tree, so a node may lack it.
  if (!script.config_dir.empty())
    input.folders.push_back({"--config-dir", script.config_dir, true});
  return input;
}

RankInput input_with_overrides(const HydraOptions& script, const Value& lines, int rank) {
  RankInput input;
  if (!script.config_path.empty()) input.folders.push_back({"--config-path", script.config_path});
  if (!script.config_dir.empty()) input.folders.push_back({"--config-dir", script.config_dir});
  for (const Value& line : lines.as_list()) input.overrides.push_back(line.as_string());
  for (const auto& [key, value] : directory_settings())
    input.overrides.push_back(fmt::format("{}={}", key, value));
  if (rank > 0) {
    input.overrides.emplace_back("hydra.output_subdir=null");
    // The names of the script's log files are not known, so these ranks write none.
    input.overrides.emplace_back("++hydra.job_logging.root=null");
  }
  return input;
}

}  // namespace

HydraOptions HydraOptions::parse(std::map<std::string, std::string> stored) {
  return {stored["mode"] == "overrides" ? Mode::overrides : Mode::config,
          stored["name"],
          stored["config_path"],
          stored["config_name"],
          stored["config_dir"],
          stored.contains("wrapped"),
          stored["added_dir"]};
}

std::map<std::string, std::string> HydraOptions::stored() const {
  std::map<std::string, std::string> options{
      {"mode", mode == Mode::overrides ? "overrides" : "config"},
      {"name", name},
      {"config_path", config_path},
      {"config_name", config_name},
      {"config_dir", config_dir}};
  if (is_wrapped) options["wrapped"] = "true";
  if (!added_dir.empty()) options["added_dir"] = added_dir;
  return options;
}

std::vector<RankInput> hydra_inputs(const HydraOptions& script, const Value& content, int ranks) {
  std::vector<RankInput> inputs;
  // The input of rank 1 serves all later ranks too.
  for (int rank = 0; rank < std::min(ranks, 2); ++rank) {
    RankInput& input = inputs.emplace_back(script.mode == HydraOptions::Mode::config
                                               ? input_with_config(script, content, rank)
                                               : input_with_overrides(script, content, rank));
    input.is_for_bridge = script.is_wrapped;
    if (!script.config_name.empty()) input.arguments = {"--config-name", script.config_name};
  }
  return inputs;
}

}  // namespace xrun::job
