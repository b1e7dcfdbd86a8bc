#include "node/hydra_rank.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "config/interpolation.hpp"
#include "config/repository.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::node {
namespace {

using config::Expression;
using config::Value;

Expression with_facts(Expression expression, const config::WorkerFacts& facts) {
  if (expression.kind == Expression::Kind::call && expression.parts.front().value == "xrun")
    return Expression::constant(config::thaw(config::frozen_value(expression), facts));
  for (Expression& part : expression.parts) part = with_facts(std::move(part), facts);
  if (expression.kind != Expression::Kind::text) return expression;
  Expression joined{Expression::Kind::text};
  joined.append(std::move(expression));
  return std::move(joined).folded();
}

// Fills in `${xrun:NAME}`, for which the script has no resolver, and leaves it all the rest.
Value with_facts(const Value& tree, const config::WorkerFacts& facts) {
  return map_interpolations(tree, [&](const Value& value) {
    if (!contains(value.as_string(), "${xrun:")) return value;
    return frozen_value(with_facts(config::parse_interpolation(value.as_string(), {}), facts));
  });
}

Value::Map directory_settings(const Path& dir) {
  return {{"hydra.run.dir", config::escape_interpolations(dir.string())},
          {"hydra.sweep.dir", config::escape_interpolations(dir.parent_path().string())},
          {"hydra.sweep.subdir", config::escape_interpolations(dir.filename().string())}};
}

void keep_off_rank_zeros_files(Value& hydra, int rank) {
  hydra.put("output_subdir", Value());
  hydra.erase_child("callbacks");
  for (const std::string logging : {"job_logging", "hydra_logging"}) {
    const Value* found = hydra.find(logging + ".handlers");
    if (!found || !found->is_map()) continue;
    Value handlers = *found;
    for (auto& [name, handler] : handlers.edit_map()) {
      const Value* file = handler.child("filename");
      if (file && file->is_string() && !file->as_string().starts_with("/dev/"))
        handler.put("filename", fmt::format("{}.rank{}", file->as_string(), rank));
    }
    hydra.set(logging + ".handlers", std::move(handlers));
  }
}

void write_primary_config(Value config, const std::string& name, const Placement& at) {
  for (const auto& [key, value] : directory_settings(at.output_dir)) config.set(key.text(), value);
  if (at.files.rank > 0) keep_off_rank_zeros_files(*config.edit_child("hydra"), at.files.rank);
  std::filesystem::create_directories(at.files.hydra());
  write_atomically(at.files.hydra() / config::with_extension(name), to_yaml(config), 0600);
}

std::vector<std::string> rank_overrides(const Value& lines, const Placement& at,
                                        const config::WorkerFacts& facts) {
  std::vector<std::string> overrides;
  const auto add = [&](const std::string& left_side, const Value& value) {
    overrides.push_back(left_side + "=" + config::Element::of(value).text);
  };
  for (const Value& line : lines.as_list()) {
    const config::Override override = config::parse_override(line.as_string());
    if (const Value filled = with_facts(override.element.value, facts);
        filled != override.element.value) {
      add(override.left_side(), filled);
    } else {
      overrides.push_back(line.as_string());
    }
  }
  for (const auto& [key, value] : directory_settings(at.output_dir)) add(key.text(), value);
  if (at.files.rank > 0) {
    add("hydra.output_subdir", Value());
    add("++hydra.job_logging.root", Value());  // the names of its files are not known
  }
  return overrides;
}

}  // namespace

std::vector<std::string> prepare_hydra_rank(const job::JobSpec& spec, const Placement& placement,
                                            const config::WorkerFacts& facts) {
  const job::HydraScript& script = spec.hydra;
  const Value input = config::parse_yaml(spec.hydra_input, "the job's config");
  std::vector<std::string> words;
  const auto add_folder = [&](const char* flag, const Path& folder) {
    // Hydra would take a relative one from the script's folder.
    if (!folder.empty())
      words.insert(words.end(), {flag, std::filesystem::absolute(spec.resources.workdir / folder)});
  };
  if (!script.config_name.empty()) words = {"--config-name", script.config_name};
  if (script.composes()) {
    add_folder("--config-path", script.config_path);
    add_folder("--config-dir", script.config_dir);
    for (std::string& line : rank_overrides(input, placement, facts))
      words.push_back(std::move(line));
    return words;
  }
  write_primary_config(with_facts(input, facts), script.config_name, placement);
  add_folder("--config-path", std::filesystem::absolute(placement.files.hydra()));
  // Only the script's own calls of compose() need the tree, so a node may lack it.
  if (std::error_code missing;
      std::filesystem::is_directory(Path(spec.resources.workdir) / script.config_dir, missing))
    add_folder("--config-dir", script.config_dir);
  return words;
}

}  // namespace xrun::node
