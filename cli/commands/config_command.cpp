#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/config_options.hpp"
#include "config/interpolation.hpp"
#include "config/repository.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

std::string describe_change(const config::Change& change) {
  if (!change.value) return "deleted";
  const config::Value& value = *change.value;
  if (change.is_option) return "option " + value.text();
  if (value.is_interpolation() || value.is_missing()) return value.text();
  return to_json(value, config::NonFinite::bare);
}

[[noreturn]] void fail_unexplained(const config::Value& config, const std::string& key) {
  const auto dot = key.rfind('.');
  const config::Value* above = dot == std::string::npos ? &config : config.find(key.substr(0, dot));
  throw UsageError(fmt::format("--explain: no file or override sets '{}'.{}", key,
                               above ? did_you_mean(key.substr(dot + 1), above->keys()) : ""));
}

void explain_job(config::Composer& composer, const std::vector<std::string>& overrides,
                 std::string key) {
  const config::Composition job = composer.compose(overrides);
  const std::string top = split(key, '.').front();
  if (!job.config.child(top) && job.xrun.child(top)) key = "xrun." + key;
  const auto changes = composer.explain(overrides, key);
  if (changes.empty()) fail_unexplained(job.config, key);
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

}  // namespace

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

}  // namespace xrun::cli
