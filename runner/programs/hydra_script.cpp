#include "runner/programs/hydra_script.hpp"

#include <fmt/format.h>

#include <set>
#include <span>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/repository.hpp"
#include "runner/programs/decorator.hpp"

namespace xrun::runner {
namespace {

using ArgumentKind = Decorator::Argument::Kind;

struct ScriptInCommand {
  std::string word;  // as the user named it
  Path file;         // empty if it is not on this machine
  std::span<const std::string> arguments;
};

// The tree is not known yet, so only the command line can tell where the program starts.
Path typed_workdir(const ConfigOptions& options) {
  Path workdir;
  for (const config::Override& override : config::parse_overrides(options.overrides)) {
    const bool is_workdir =
        override.key == "launcher.workdir" || override.key == "xrun.launcher.workdir";
    if (is_workdir && override.element.value.is_string()) workdir = override.element.value.text();
  }
  return workdir;
}

Path first_file(const std::vector<Path>& candidates) {
  std::error_code missing;
  for (const Path& file : candidates) {
    if (std::filesystem::is_regular_file(file, missing)) return file.lexically_normal();
  }
  return {};
}

Path file_of_module(const std::string& module, const Path& workdir) {
  const std::string path = replace_all(module, ".", "/");
  std::vector<Path> candidates;
  // A package that is installed as editable mostly lies under src.
  const std::string roots = ":" + environment_variable("PYTHONPATH") + ":src";
  for (const std::string& root : split(roots, ':')) {
    for (const char* ending : {"/__main__.py", ".py"})
      candidates.push_back(workdir / root / (path + ending));
  }
  return first_file(candidates);
}

// Wrappers such as `uv run` or `env` may come first.
ScriptInCommand locate_script(std::span<const std::string> command, const ConfigOptions& options) {
  const Path workdir = typed_workdir(options);
  bool is_python = false;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word.ends_with(".py") && !contains(word, "=") && !word.starts_with("-m"))
      return {word, first_file({workdir / word, word}), command.subspan(i + 1)};
    if (is_python && word.starts_with("-m") && (word.size() > 2 || i + 1 < command.size())) {
      const std::string module = word.size() > 2 ? word.substr(2) : command[++i];
      return {module, file_of_module(module, workdir), command.subspan(i + 1)};
    }
    is_python = is_python || Path(word).filename().string().starts_with("python");
  }
  return {command.front(), {}, command.subspan(1)};
}

std::vector<Decorator> decorators_of(const ScriptInCommand& script) {
  if (script.file.empty()) return {};
  return find_decorators(read_file(script.file).value_or(""));
}

void refuse_hydra_arguments(const ScriptInCommand& script) {
  static const std::set<std::string> flags{"-m",  "--multirun",    "-cp", "--config-path",
                                           "-cn", "--config-name", "-cd", "--config-dir",
                                           "-c",  "--cfg"};
  for (const std::string& word : script.arguments) {
    const bool is_override =
        !word.starts_with('-') && (contains(word, "=") || word.starts_with('~'));
    if (!is_override && !flags.contains(word.substr(0, word.find('=')))) continue;
    throw UsageError(fmt::format(
        "'{}' comes after {}, so each rank would apply it on its own. Move Hydra's overrides and "
        "flags before '--', as in: xrun run --hydra -m lr=0.1,0.01 -- python train.py",
        word, script.word));
  }
}

Decorator sole_decorator(const ScriptInCommand& script, const ConfigOptions& options) {
  const std::vector<Decorator> all = decorators_of(script);
  if (all.empty() && options.config_path.empty()) {
    throw UsageError(fmt::format(
        "--hydra takes the config tree from the script's @hydra.main, but {}. Name the tree with "
        "-cp FOLDER -cn NAME.",
        script.file.empty() ? fmt::format("there is no Python file here for '{}'", script.word)
                            : script.file.string() + " has none"));
  }
  if (all.empty()) return {.config_name = {ArgumentKind::literal, "config"}};
  Decorator merged = all.front();
  for (const Decorator& other : all) {
    if (other.config_path != merged.config_path) merged.config_path.kind = ArgumentKind::computed;
    if (other.config_name != merged.config_name) merged.config_name.kind = ArgumentKind::computed;
  }
  const auto refuse = [&](std::string_view argument, std::string_view flag) {
    throw UsageError(
        fmt::format("{}:{}: the {} of @hydra.main is not one plain string, and xrun runs no Python "
                    "to find it. Add {}.",
                    script.file.string(), merged.line, argument, flag));
  };
  if (merged.config_path.kind == ArgumentKind::computed && options.config_path.empty())
    refuse("config_path", "-cp FOLDER");
  if (merged.config_name.kind == ArgumentKind::computed && options.config_name.empty())
    refuse("config_name", "-cn NAME");
  return merged;
}

config::Tree tree_of(const Decorator& decorator, const Path& script) {
  config::Tree tree{.path = "(no config_path)", .name = no_config_name, .optional = true};
  if (decorator.config_name.kind == ArgumentKind::literal) {
    tree.name = decorator.config_name.text;
    tree.optional = false;
  }
  const bool is_hydra_1_1 =
      decorator.version_base.kind == ArgumentKind::absent || decorator.version_base.text == "1.1";
  const auto& [kind, path] = decorator.config_path;
  if (contains(path, "://")) {
    tree.path = path;
  } else if (kind == ArgumentKind::literal || (kind == ArgumentKind::absent && is_hydra_1_1)) {
    tree.path = std::filesystem::proximate(std::filesystem::absolute(script).parent_path() / path);
  }
  return tree;
}

}  // namespace

std::shared_ptr<Program> find_hydra_script(const std::vector<std::string>& command,
                                           const std::string& mode, const ConfigOptions& options) {
  if (mode != "config" && mode != "overrides") {
    throw UsageError(fmt::format("write --hydra or --hydra=overrides, not --hydra={}.", mode));
  }
  const ScriptInCommand in_command = locate_script(command, options);
  refuse_hydra_arguments(in_command);
  const Decorator decorator = sole_decorator(in_command, options);
  job::HydraOptions script{.name = in_command.file.stem()};
  config::Tree tree =
      options.tree(tree_of(decorator, in_command.file.empty() ? "." : in_command.file));
  if (!options.config_path.empty() && tree.name == no_config_name) tree.optional = true;

  if (mode == "config") {
    script.config_name = tree.name == no_config_name ? "config" : Path(tree.name).filename();
    script.config_dir = config::locate_folder(tree.path);
    return hydra_program(script, tree);
  }
  if (options.config_dirs.size() > 1) {
    throw UsageError("Hydra takes only one --config-dir. List the others in hydra.searchpath.");
  }
  tree.optional = true;  // the primary config may be in the ConfigStore
  script.mode = job::HydraOptions::Mode::overrides;
  script.config_path = config::locate_folder(options.config_path);
  script.config_name = options.config_name;
  for (const std::string& dir : options.config_dirs) script.config_dir = config::locate_folder(dir);
  return hydra_program(script, tree);
}

bool runs_hydra_script(const std::vector<std::string>& command, const ConfigOptions& options) {
  return !decorators_of(locate_script(command, options)).empty();
}

}  // namespace xrun::runner
