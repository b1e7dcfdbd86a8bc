#include "cli/commands/config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "config/builtin.hpp"
#include "config/interpolation.hpp"
#include "config/repository.hpp"
#include "runner/search/settings.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/launchers/registry.hpp"

namespace xrun::cli {
namespace {

using Part = ConfigOptions::Part;

Part parse_part(const std::string& word) {
  if (word.empty()) return Part::none;
  if (word == "job") return Part::job;
  if (word == "hydra") return Part::hydra;
  if (word == "xrun") return Part::xrun;
  if (word == "all") return Part::all;
  throw UsageError(fmt::format("--cfg takes job, hydra, xrun or all, not '{}'.", word));
}

// Returns the nodes that --cfg asks for.
config::Value shown_nodes(const ConfigOptions& options, const config::Composition& job,
                          config::Resolver& resolver) {
  const bool all = options.cfg == Part::all;
  config::Value shown{config::Value::Map{}};
  if (options.cfg != Part::hydra && options.cfg != Part::xrun) {
    shown = options.resolve ? resolver.resolved_config() : job.config;
  }
  if (all || options.cfg == Part::hydra)
    shown.put("hydra", options.resolve ? resolver.resolved_hydra() : job.hydra);
  if (all || options.cfg == Part::xrun)
    shown.put("xrun", options.resolve ? resolver.resolved_xrun() : job.xrun);
  return shown;
}

std::string format_config(const config::Value& shown, const config::Composition& job, bool json,
                          std::optional<std::size_t> number) {
  using config::Value;
  if (json) {
    const Value overrides(Value::List(job.overrides.begin(), job.overrides.end()));
    const Value line =
        number ? Value(Value::Map{{"overrides", overrides}, {"config", shown}}) : shown;
    return fmt::format("{}\n", to_json(line, config::NonFinite::bare));
  }
  if (!number) return to_yaml(shown);
  const std::string overrides = replace_all(join(job.overrides, " "), "\n", " ");
  return fmt::format("--- # job {}: {}\n{}", *number, overrides, to_yaml(shown));
}

std::string describe_change(const config::Change& change) {
  if (!change.value) return "deleted";
  const config::Value& value = *change.value;
  if (change.is_option) return "option " + value.text();
  if (value.is_interpolation() || value.is_missing()) return value.text();
  return to_json(value, config::NonFinite::bare);
}

void explain_job(config::Composer& composer, const std::vector<std::string>& overrides,
                 std::string key) {
  const config::Composition job = composer.compose(overrides);
  const std::string top = split(key, '.').front();
  if (!job.config.child(top) && job.xrun.child(top)) key = "xrun." + key;
  const auto changes = composer.explain(overrides, key);
  if (changes.empty()) {
    const auto dot = key.rfind('.');
    const auto* above =
        dot == std::string::npos ? &job.config : job.config.find(key.substr(0, dot));
    throw UsageError(fmt::format("--explain: no file or override sets '{}'.{}", key,
                                 above ? did_you_mean(key.substr(dot + 1), above->keys()) : ""));
  }
  for (const config::Change& change : changes) {
    fmt::print("{}: {}\n", change.origin.empty() ? "xrun" : change.origin, describe_change(change));
  }
  const config::Value* value = job.config.find(key);
  if (!value || !holds_interpolation(*value)) return;
  try {
    fmt::print("resolves to {}\n", config::Resolver(job, {}).frozen_text("${" + key + '}'));
  } catch (const UsageError& error) {
    fmt::print("{}\n", error.what());
  }
}

void print_explanations(const ConfigOptions& options, const config::Tree& tree,
                        const std::string& key) {
  config::Composer composer(tree);
  const config::Sweep sweep = composer.expand(options.overrides, options.multirun);
  for (std::size_t index = 0; index < sweep.size(); ++index)
    composer.compose(sweep.overrides(index));
  for (std::size_t index = 0; index < sweep.size(); ++index) {
    if (sweep.multirun()) fmt::print("# job {}: {}\n", index, join(sweep.swept(index), " "));
    explain_job(composer, sweep.overrides(index), key);
  }
}

// Returns false, and touches nothing, if there is something at `path`.
bool write_new_file(const Path& path, std::string_view text) {
  std::error_code error;
  if (std::filesystem::exists(std::filesystem::symlink_status(path, error))) return false;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) throw Error(fmt::format("cannot write {}: {}.", path.string(), error.message()));
  write_atomically(path, text);
  return true;
}

}  // namespace

void declare_config_options(Arguments& arguments, ConfigOptions& options) {
  arguments.option("OVERRIDE", options.overrides, "KEY=VALUE, +KEY=VALUE, ~KEY or GROUP=OPTION");
  arguments.flag("-m,--multirun", options.multirun,
                 "Sweep: one job for each combination of values");
  arguments.option("-cp,--config-path", options.config_path, "The config tree (default: ./conf)");
  arguments.option("-cn,--config-name", options.config_name, "The primary config's name");
  arguments.option("-cd,--config-dir", options.config_dirs, "One more folder to search");
  const auto take_part = [&options](const std::string& word) { options.cfg = parse_part(word); };
  arguments.option("--cfg", take_part,
                   "Only print this part of the config: job, hydra, xrun or all");
  arguments.flag("--resolve", options.resolve, "Resolve the interpolations in a printed config");
}

void print_configs(const ConfigOptions& options, const config::Tree& tree) {
  config::Composer composer(tree);
  const config::Sweep sweep = composer.expand(options.overrides, options.multirun);
  config::JobFacts facts{.multirun = sweep.multirun()};
  std::set<std::string> notices;
  const auto text_of = [&](std::size_t index) {
    if (sweep.multirun()) facts.number = index;
    const config::Composition job = composer.compose(sweep.overrides(index));
    config::Resolver resolver(job, facts);
    const config::Value shown = shown_nodes(options, job, resolver);
    for (const std::string& notice : resolver.notices()) notices.insert(notice);
    return format_config(shown, job, options.json, facts.number);
  };
  // Nothing is printed until the last job has composed. Jobs whose text does not fit in memory are
  // composed a second time.
  constexpr std::size_t most_bytes_held = std::size_t{96} << 20;
  std::vector<std::string> held;
  for (std::size_t index = 0, bytes = 0; index < sweep.size(); ++index) {
    try {
      std::string text = text_of(index);
      bytes += text.capacity();
      if (bytes <= most_bytes_held) held.push_back(std::move(text));
    } catch (const config::MissingConfig&) {
      throw;
    } catch (const UsageError& error) {
      if (sweep.size() == 1) throw;
      throw UsageError(fmt::format("in job {} ({}): {}", index, fmt::join(sweep.swept(index), " "),
                                   error.what()));
    }
  }
  for (const std::string& text : held) fmt::print("{}", text);
  for (std::size_t index = held.size(); index < sweep.size(); ++index)
    fmt::print("{}", text_of(index));
  const auto warn = [](const std::string& text) {
    fmt::print(stderr, "xrun: warning: {}\n", text);
  };
  for (const config::Notice& notice : composer.take_notices()) warn(notice.text);
  std::ranges::for_each(notices, warn);
  if (sweep.size() == 0) warn("the sweep has no jobs.");
  if (std::fflush(stdout) != 0) throw Error("cannot write the config to the standard output.");
}

Groups groups_of(config::Composer& composer, const std::vector<std::string>& overrides) {
  Groups groups = composer.groups(overrides);
  const auto add = [&](const char* group, const std::vector<std::string>& names) {
    std::set<std::string> all(names.begin(), names.end());
    all.insert(groups[group].begin(), groups[group].end());
    groups[group] = {all.begin(), all.end()};
  };
  add("xrun/launcher", launchers::launcher_names());
  add("xrun/sweeper", runner::sweeper_keys().at("name"));
  return groups;
}

void print_tree_help(const ConfigOptions& options, const config::Tree& tree) {
  config::Composer composer(tree);
  const config::Composition job = composer.preview(options.overrides);
  fmt::print("\nGroups, chosen with GROUP=OPTION:\n");
  for (const auto& [group, names] : groups_of(composer, options.overrides)) {
    if (group == "hydra" || group.starts_with("hydra/")) continue;
    fmt::print("  {}: {}\n", group, fmt::join(names, ", "));
  }
  fmt::print("\nConfig, changed with KEY=VALUE:\n");
  for (const std::string& line : split(to_yaml(job.config), '\n')) {
    if (!line.empty()) fmt::print("  {}\n", line);
  }
}

int config_command(Arguments& arguments) {
  ConfigOptions options;
  std::string key;
  declare_config_options(arguments, options);
  arguments.flag("--json", options.json, "Print JSON, one line a job");
  arguments.option("--explain", key, "List the files and overrides that set this key");
  if (!arguments.parse()) return exit_success;

  config::Tree tree = options.tree({});
  const auto print = [&] {
    key.empty() ? print_configs(options, tree) : print_explanations(options, tree, key);
  };
  try {
    print();
  } catch (const config::MissingConfig&) {
    // The trainer's built-in configs come in only now, because they would disturb a `train` that
    // belongs to another project.
    if (config::with_extension(tree.name) != "train.yaml") throw;
    tree.with_builtin = true;
    print();
  }
  return exit_success;
}

int init_command(Arguments& arguments) {
  std::string folder = "conf";
  arguments.option("FOLDER", folder, "Where the configs go (default: conf)");
  if (!arguments.parse()) return exit_success;
  if (folder.empty()) throw UsageError("the folder's name is empty.");

  for (const config::BuiltinFile& file : config::builtin_files()) {
    if (!file.is_trainers()) continue;
    const Path path = Path(folder) / file.path;
    fmt::print("{} {}\n", write_new_file(path, file.text) ? "wrote" : "kept ", path.string());
  }
  fmt::print("Edit them, then run 'xrun train{}'.\n",
             folder == "conf" ? "" : " --config-path " + folder);
  return exit_success;
}

}  // namespace xrun::cli
