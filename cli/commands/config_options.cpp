#include "cli/commands/config_options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <set>

#include "base/text.hpp"
#include "runner/search/settings.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"
#include "xrun/launchers/registry.hpp"

namespace xrun::cli {
namespace {

// Returns the nodes that --cfg asks for.
config::Value shown_nodes(const ConfigOptions& options, const config::Composition& job,
                          config::Resolver& resolver) {
  const bool all = options.cfg == "all";
  config::Value shown{config::Value::Map{}};
  if (options.cfg != "hydra" && options.cfg != "xrun") {
    shown = options.resolve ? resolver.resolved_config() : job.config;
  }
  if (all || options.cfg == "hydra")
    shown.put("hydra", options.resolve ? resolver.resolved_hydra() : job.hydra);
  if (all || options.cfg == "xrun")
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

void print_notices(const std::vector<std::string>& notices) {
  for (const std::string& notice : notices) fmt::print(stderr, "xrun: warning: {}\n", notice);
}

}  // namespace

void declare_config_options(Arguments& arguments, ConfigOptions& options) {
  arguments.option("OVERRIDE", options.overrides, "KEY=VALUE, +KEY=VALUE, ~KEY or GROUP=OPTION");
  arguments.flag("-m,--multirun", options.multirun,
                 "Sweep: one job for each combination of values");
  arguments.option("-cp,--config-path", options.config_path, "The config tree (default: ./conf)");
  arguments.option("-cn,--config-name", options.config_name, "The primary config's name");
  arguments.option("-cd,--config-dir", options.config_dirs, "One more folder to search");
  arguments.option("--cfg", options.cfg,
                   "Only print this part of the config: job, hydra, xrun or all");
  arguments.flag("--resolve", options.resolve, "Resolve the interpolations in a printed config");
}

void print_configs(const ConfigOptions& options, const config::Tree& tree) {
  if (!std::set<std::string>{"", "job", "hydra", "xrun", "all"}.contains(options.cfg)) {
    throw UsageError(fmt::format("--cfg takes job, hydra, xrun or all, not '{}'.", options.cfg));
  }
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
  for (const config::Notice& notice : composer.take_notices()) print_notices({notice.text});
  print_notices({notices.begin(), notices.end()});
  if (sweep.size() == 0) print_notices({"the sweep has no jobs."});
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

}  // namespace xrun::cli
