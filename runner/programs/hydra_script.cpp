#include "runner/programs/hydra_script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string_view>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/repository.hpp"

namespace xrun::runner {
namespace {

enum class ArgumentKind { absent, none, literal, computed };

// One use of `hydra.main(...)` in a Python source file.
struct Decorator {
  struct Argument {
    ArgumentKind kind = ArgumentKind::absent;
    std::string text;  // of a literal

    bool operator==(const Argument&) const = default;
  };

  int line = 0;
  Argument config_path;
  Argument config_name;
  Argument version_base;
};

struct PythonToken {
  std::string_view text;  // a string keeps its quotes; its prefix is a word of its own
  int line = 0;
};

using PythonTokens = std::span<const PythonToken>;

std::string_view quote_of(std::string_view text) {
  if (text.starts_with(R"(""")") || text.starts_with("'''")) return text.substr(0, 3);
  return text.substr(0, is_one_of(text.front(), "\"'") ? 1 : 0);
}

std::size_t token_length(std::string_view source) {
  if (source.front() == '#') return source.find('\n');
  if (is_word_char(source.front()))
    return std::ranges::find_if_not(source, is_word_char) - source.begin();
  const std::string_view quote = quote_of(source);
  std::size_t end = quote.size();
  for (; end < source.size() && !source.substr(end).starts_with(quote); ++end) {
    if (source[end] == '\n' && quote.size() == 1) return end;
    if (source[end] == '\\') ++end;
  }
  return std::max<std::size_t>(1, end + quote.size());
}

std::vector<PythonToken> tokenize(std::string_view source) {
  std::vector<PythonToken> tokens;
  for (int line = 1; !source.empty();) {
    const std::string_view text = source.substr(0, token_length(source));
    if (!is_one_of(text.front(), "# \t\r\n\f\\")) tokens.push_back({text, line});
    line += static_cast<int>(std::ranges::count(text, '\n'));
    source.remove_prefix(text.size());
  }
  return tokens;
}

bool begins(PythonTokens tokens, std::initializer_list<std::string_view> words) {
  return tokens.size() >= words.size() &&
         std::ranges::equal(tokens.first(words.size()), words, {}, &PythonToken::text);
}

Decorator::Argument argument_of(PythonTokens tokens) {
  if (tokens.size() == 2 && begins(tokens, {"r"})) tokens = tokens.subspan(1);
  if (tokens.size() != 1) return {ArgumentKind::computed};
  const std::string_view text = tokens.front().text;
  if (text == "None") return {ArgumentKind::none};
  const std::size_t quote = quote_of(text).size();
  if (quote == 0 || contains(text, "\\")) return {ArgumentKind::computed};
  return {ArgumentKind::literal, std::string(text.substr(quote, text.size() - 2 * quote))};
}

// `tokens` start after the call's opening parenthesis.
std::vector<PythonTokens> split_arguments(PythonTokens tokens) {
  std::vector<PythonTokens> arguments;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size() && depth >= 0; ++i) {
    const char c = tokens[i].text.front();
    depth += is_one_of(c, "([{") ? 1 : is_one_of(c, ")]}") ? -1 : 0;
    if (depth > 0 || (depth == 0 && c != ',')) continue;
    if (i > start) arguments.push_back(tokens.subspan(start, i - start));
    start = i + 1;
  }
  return arguments;
}

Decorator read_call(PythonTokens tokens, int line) {
  Decorator decorator{line};
  const auto parameters = std::to_array<std::pair<std::string_view, Decorator::Argument*>>(
      {{"config_path", &decorator.config_path},
       {"config_name", &decorator.config_name},
       {"version_base", &decorator.version_base}});
  std::size_t position = 0;
  for (const PythonTokens argument : split_arguments(tokens)) {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const auto [name, target] = parameters[i];
      if (argument.front().text == "*") {
        if (*target == Decorator::Argument()) target->kind = ArgumentKind::computed;
      } else if (argument.size() > 1 && argument[1].text == "=") {
        if (argument.front().text == name) *target = argument_of(argument.subspan(2));
      } else if (i == position) {
        *target = argument_of(argument);
      }
    }
    ++position;
  }
  return decorator;
}

// Finds each decorator in the source's tokens, so that comments and strings do not count.
std::vector<Decorator> find_decorators(std::string_view source) {
  const std::vector<PythonToken> tokens = tokenize(source);
  std::vector<Decorator> found;
  std::string_view module = "hydra";
  std::string_view function;  // its name after `from hydra import main`
  for (PythonTokens rest = tokens; rest.size() > 3; rest = rest.subspan(1)) {
    const int line = rest.front().line;
    if (begins(rest, {"import", "hydra", "as"})) module = rest[3].text;
    if (begins(rest, {"from", "hydra", "import"})) {
      for (PythonTokens names = rest; !names.empty() && names.front().line == line;
           names = names.subspan(1)) {
        if (begins(names, {"main"})) function = "main";
        if (begins(names, {"main", "as"}) && names.size() > 2) function = names[2].text;
      }
    }
    if (begins(rest, {module, ".", "main", "("})) found.push_back(read_call(rest.subspan(4), line));
    if (begins(rest, {"@", function, "("})) found.push_back(read_call(rest.subspan(3), line));
  }
  return found;
}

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
