#include "runner/programs/hydra_script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "config/repository.hpp"
#include "config/settings.hpp"
#include "job/code/git.hpp"
#include "job/code/sources.hpp"
#include "runner/programs/python_paths.hpp"
#include "runner/programs/python_source.hpp"
#include "runner/programs/script_task.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::runner {
namespace {

using Mode = job::HydraOptions::Mode;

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
        "flags before '--', as in: xrun run -m lr=0.1,0.01 -- python train.py",
        word, script.word));
  }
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

// Returns nothing unless the source and the flags name one tree.
std::optional<Decorator> plain_decorator(const std::vector<Decorator>& all,
                                         const ConfigOptions& options) {
  if (all.empty() && options.config_path.empty()) return {};
  if (all.empty()) return Decorator{.config_name = {ArgumentKind::literal, "config"}};
  const auto is_plain = [&](Decorator::Argument Decorator::* argument) {
    return std::ranges::all_of(all, [&](const Decorator& each) {
      return each.*argument == all.front().*argument &&
             (each.*argument).kind != ArgumentKind::computed;
    });
  };
  const bool is_known = (is_plain(&Decorator::config_path) || !options.config_path.empty()) &&
                        (is_plain(&Decorator::config_name) || !options.config_name.empty());
  return is_known ? std::optional(all.front()) : std::nullopt;
}

// Whether a project's Python may add configs to its tree.
bool registers_configs(const Path& script) {
  const Path folder = absolute(script).lexically_normal().parent_path();
  const Path checkout = job::checkout_of(folder);
  const Path cwd = std::filesystem::current_path();
  const Path project = !checkout.empty() ? checkout : is_within(folder, cwd) ? cwd : folder;
  return std::ranges::any_of(job::find_sources(project, {}, false).files, [](const Path& file) {
    if (file.extension() != ".py" || ::access(file.c_str(), R_OK) != 0) return false;
    const std::string source = read_file(file, 0, 1 << 20).value_or("");
    return contains(source, "ConfigStore") || contains(source, "hydra_zen") ||
           contains(source, "SearchPathPlugin");
  });
}

// Whether the files alone give every config that the command line needs.
bool composes_from_files(const config::Tree& tree, const ConfigOptions& options) {
  try {
    config::Composer composer(tree);
    std::vector<std::string> lines;
    for (const config::Override& override : config::parse_overrides(options.overrides)) {
      if (!override.sweep) lines.push_back(override.line);
      if (override.sweep && !override.sweep->choices.empty())
        lines.push_back(override.left_side() + "=" + override.sweep->choices.front().text);
    }
    composer.compose(lines);
    return std::ranges::none_of(composer.take_notices(), [](const config::Notice& notice) {
      return contains(notice.text, "hydra.searchpath has 'pkg://");
    });
  } catch (const config::MissingConfig&) {
    return false;
  } catch (const UsageError&) {
    return true;  // the composer will say what is wrong
  }
}

class ScriptFinder {
 public:
  ScriptFinder(const std::vector<std::string>& command, const ConfigOptions& options,
               ScriptInCommand found)
      : command_(command),
        options_(options),
        found_(std::move(found)),
        script_{.name = found_.file.stem(), .is_wrapped = found_.is_wrapped} {}

  std::shared_ptr<Program> find(const std::vector<Decorator>& decorators, Mode mode) {
    const auto decorator = plain_decorator(decorators, options_);
    std::optional<config::Tree> tree;
    if (decorator) {
      tree = options_.tree(tree_of(*decorator, found_.file.empty() ? "." : found_.file));
      if (!options_.config_path.empty() && tree->name == no_config_name) tree->optional = true;
      if (mode == Mode::overrides || found_.file.empty()) return program_for(*tree, mode);
    }
    const bool has_all_files = tree && composes_from_files(*tree, options_);
    if (has_all_files && !registers_configs(found_.file)) return program_for(*tree, mode);

    store_ = std::make_shared<ScratchDir>();
    const ScriptDescription description = describe_script(as_job(), checked_overrides(), *store_);
    if (description.failure.empty())
      return program_as_described(description, mode, has_all_files ? tree : std::nullopt);
    const std::string failure =
        fmt::format("{} did not reach its Hydra here ({})", found_.word, description.failure);
    if (!tree)
      throw UsageError(failure + ", and its source names no tree. Add -cp FOLDER -cn NAME.");
    tell(
        failure +
        ", so configs that it registers are not known. --hydra=overrides leaves them to the jobs.");
    return program_for(*tree, mode);
  }

 private:
  job::JobSpec as_job() const {
    job::RankInput flags{.is_for_bridge = found_.is_wrapped};
    if (!options_.config_name.empty()) flags.arguments = {"--config-name", options_.config_name};
    if (!options_.config_path.empty())
      flags.folders.push_back(
          {"--config-path", absolute(config::locate_folder(options_.config_path))});
    for (const std::string& folder : options_.config_dirs)
      flags.folders.push_back({"--config-dir", absolute(config::locate_folder(folder))});
    job::JobSpec spec{.id = "submission",
                      .config = "{}",
                      .command = command_,
                      .inputs = {flags},
                      .program_resolves_config = true,
                      .resources = {.workdir = typed_workdir(options_)}};
    if (options_.multirun) spec.resources.cpus_per_proc = 1;  // as its jobs will have
    for (const config::Override& override : config::parse_overrides(options_.overrides)) {
      if (override.key.ends_with("launcher.warm"))
        spec.resources.warm = override.element.value != config::Value(false);
      const std::size_t name = override.key.find("launcher.env.");
      if (name != std::string::npos && !override.sweep)
        spec.resources.env[override.key.substr(name + 13)] = override.element.value.text();
    }
    return spec;
  }

  std::vector<std::string> checked_overrides() const {
    std::vector<std::string> lines;
    for (const config::Override& override : config::parse_overrides(options_.overrides)) {
      const bool is_xruns = override.is_under("xrun") || !config::short_form(override).empty() ||
                            override.is_under("hydra.launcher") ||
                            override.is_under("hydra.sweeper");
      const bool is_hydras_grammar =
          !override.sweep || override.sweep->kind != config::Space::Kind::zip;
      if (!is_xruns && is_hydras_grammar && !contains(override.line, "${xrun:"))
        lines.push_back(override.line);
    }
    return lines;
  }

  std::shared_ptr<Program> program_as_described(const ScriptDescription& description, Mode mode,
                                                const std::optional<config::Tree>& of_files) {
    const config::Value& facts = description.facts;
    const bool has_store = facts.at("stored") != config::Value(0);
    if (of_files && !has_store) return program_for(*of_files, mode);
    if (const std::string& mistake = facts.at("mistake").as_string(); !mistake.empty())
      throw UsageError(fmt::format("the script's Hydra refuses this: {}", mistake));
    const auto text = [&](const char* key, const char* otherwise) {
      return facts.at(key).is_null() ? otherwise : facts.at(key).text();
    };
    config::Tree tree{.path = text("main", "(no config_path)"),
                      .name = text("config_name", no_config_name),
                      .optional = true};
    for (const config::Value& folder : facts.at("others").as_list())
      tree.extra_dirs.emplace_back(folder.text());
    tree.extra_dirs.push_back(description.store);
    script_.name = text("job_name", "");
    return program_for(tree, has_store ? Mode::overrides : mode);
  }

  std::shared_ptr<Program> program_for(config::Tree tree, Mode mode) {
    script_.mode = mode;
    if (mode == Mode::config) {
      script_.config_name = tree.name == no_config_name ? "config" : Path(tree.name).filename();
      script_.config_dir = config::locate_folder(tree.path);
      for (const std::string& dir : options_.config_dirs)
        script_.added_dir = absolute(config::locate_folder(dir)).lexically_normal();
      return hydra_program(script_, tree, store_);
    }
    if (options_.config_dirs.size() > 1)
      throw UsageError("Hydra takes only one --config-dir. List the others in hydra.searchpath.");
    tree.optional = true;  // the primary config may be in the ConfigStore
    script_.config_path = config::locate_folder(options_.config_path);
    script_.config_name = options_.config_name;
    for (const std::string& dir : options_.config_dirs)
      script_.config_dir = config::locate_folder(dir);
    return hydra_program(script_, tree, store_);
  }

  const std::vector<std::string>& command_;
  const ConfigOptions& options_;
  ScriptInCommand found_;
  job::HydraOptions script_;
  std::shared_ptr<ScratchDir> store_;
};

}  // namespace

std::shared_ptr<Program> find_hydra_script(const std::vector<std::string>& command,
                                           const std::string& mode, const ConfigOptions& options) {
  if (!mode.empty() && mode != "config" && mode != "overrides")
    throw UsageError(fmt::format("write --hydra or --hydra=overrides, not --hydra={}.", mode));
  ScriptInCommand found = locate_script(command, typed_workdir(options));
  const std::vector<Decorator> decorators =
      found.file.empty() ? std::vector<Decorator>()
                         : find_decorators(read_file(found.file).value_or(""));
  if (mode.empty() && (decorators.empty() || !found.arguments.empty())) return nullptr;
  refuse_hydra_arguments(found);
  return ScriptFinder(command, options, std::move(found))
      .find(decorators, mode == "overrides" ? Mode::overrides : Mode::config);
}

}  // namespace xrun::runner
