#include "launchers/slurm/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "launchers/settings.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::slurm {
namespace {

using config::Value;

bool is_option_name(std::string_view text) { return text.size() > 1 && is_identifier(text); }

std::string one_line_setting(const std::string& key, const Value& value) {
  std::string text = text_setting(key, value);
  if (text.empty() || text.find_first_of("\n\r") != std::string::npos) {
    refuse_setting(key, value, "one line of text");
  }
  return text;
}

void refuse_if_reserved(const std::string& key, const std::string& name, const Value& value) {
  constexpr const char* shape = "Set launcher.nodes and launcher.procs_per_node.";
  constexpr const char* logs = "Slurm's logs are in the sweep's folder slurm/.";
  constexpr const char* requeues = "Set launcher.max_requeues.";
  constexpr const char* sbatch_itself = "See --dry-run and --detach.";
  static const std::map<std::string, const char*> remedies = {
      {"array", "A sweep is an array already, and launcher.parallel throttles it."},
      {"nodes", shape},
      {"ntasks", shape},
      {"ntasks-per-node", shape},
      {"output", logs},
      {"error", logs},
      {"open-mode", logs},
      {"requeue", requeues},
      {"no-requeue", requeues},
      {"signal", "Set launcher.grace."},
      {"chdir", "Set launcher.workdir."},
      {"wrap", "Set launcher.setup."},
      {"wait", sbatch_itself},
      {"test-only", sbatch_itself},
  };
  if (const auto found = remedies.find(name); found != remedies.end()) {
    value.place().fail(fmt::format("{} is xrun's to set. {}", key, found->second));
  }
}

void add_sbatch_option(Options& options, const std::string& given, const Value& value) {
  const std::string key = "launcher.sbatch." + given;
  const std::string name = replace_all(given, "_", "-");
  if (!is_option_name(name)) {
    value.place().fail(key + " must be named after a long option of sbatch, such as mem-per-cpu");
  }
  refuse_if_reserved(key, name, value);
  if (name == "job-name") {
    options.name_prefix = text_setting(key, value);
    if (!is_identifier(options.name_prefix)) {
      refuse_setting(key, value, "a word of letters, digits, '_' and '-'");
    }
    return;
  }
  std::erase_if(options.sbatch, [&](const Options::Extra& extra) { return extra.name == name; });
  options.sbatch.push_back(value.is_bool() ? Options::Extra{name, "", value.as_bool()}
                                           : Options::Extra{name, one_line_setting(key, value)});
}

}  // namespace

Options Options::parse(const Value& options) {
  Options parsed;
  for (const std::string name : {"partition", "account", "qos", "constraint"}) {
    if (const Value* value = options.child(name)) {
      parsed.sbatch.push_back({name, one_line_setting("launcher." + name, *value)});
    }
  }
  if (const Value* type = options.child("gpu_type")) {
    parsed.gpu_type = one_line_setting("launcher.gpu_type", *type);
  }
  if (const Value* count = options.child("max_requeues")) {
    parsed.max_requeues = whole_setting("launcher.max_requeues", *count, 0);
  }
  if (const Value* setup = options.child("setup")) {
    for (const Value& line : setup->is_list() ? setup->as_list() : Value::List{*setup}) {
      parsed.setup.push_back(text_setting("launcher.setup", line));
    }
  }
  if (const Value* extras = options.child("sbatch")) {
    if (!extras->is_map()) refuse_setting("launcher.sbatch", *extras, "a map of sbatch's options");
    for (const auto& [name, value] : extras->as_map()) {
      if (!value.is_null()) add_sbatch_option(parsed, name.text(), value);
    }
  }
  return parsed;
}

Options Options::of(const job::JobSpec& spec) {
  // The jobs of a sweep nearly always have the same ones.
  thread_local std::optional<std::pair<std::string, Options>> last;
  if (!last || last->first != spec.launcher_options) {
    last.emplace(spec.launcher_options,
                 parse(config::parse_config(spec.launcher_options, "the spec of " + spec.name())));
  }
  return last->second;
}

std::string Options::sbatch_value(const std::string& name) const {
  const auto found = std::ranges::find(sbatch, name, &Extra::name);
  return found == sbatch.end() ? "" : found->value;
}

}  // namespace xrun::launchers::slurm
