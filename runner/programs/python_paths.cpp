#include "runner/programs/python_paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/programs/python_source.hpp"

namespace xrun::runner {
namespace {

// A .pth file lists folders. The finder that setuptools writes instead has one line that maps each
// package to its place.
void add_editables(const Path& site, std::vector<Path>& found) {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(site, missing)) {
    const std::string name = entry.path().filename();
    const bool is_finder = name.starts_with("__editable__") && name.ends_with("_finder.py");
    if ((!is_finder && !name.ends_with(".pth")) || ::access(entry.path().c_str(), R_OK) != 0)
      continue;
    for (const std::string& line : split(read_file(entry.path()).value_or(""), '\n')) {
      if (!is_finder) {
        if (!trim(line).empty() && !line.starts_with("import") && !line.starts_with('#'))
          found.push_back(site / trim(line));
      } else if (line.starts_with("MAPPING")) {
        for (const std::string& part : split(line, '\'')) {
          if (part.starts_with('/')) found.insert(found.end(), {part, part + ".py"});
        }
      }
    }
  }
}

Path first_file(const std::vector<Path>& candidates) {
  std::error_code missing;
  for (const Path& file : candidates) {
    if (std::filesystem::is_regular_file(file, missing)) return file.lexically_normal();
  }
  return {};
}

// Returns the folders of installed packages, as editable_installs() describes.
std::vector<Path> site_folders(const std::string& program, const std::string& path,
                               const Path& workdir) {
  std::set<Path> prefixes{Path(environment_variable("HOME")) / ".local", workdir / ".venv"};
  for (const std::string& name : {program, std::string("python"), std::string("python3")}) {
    if (const auto file = find_program(name, path, workdir))
      prefixes.insert(file->parent_path().parent_path());
  }
  if (prefixes.contains("/usr")) prefixes.insert("/usr/local");
  std::vector<Path> found;
  std::error_code missing;
  for (const Path& prefix : prefixes) {
    for (const auto& entry : std::filesystem::directory_iterator(prefix / "lib", missing)) {
      if (!entry.path().filename().string().starts_with("python3") || entry.is_symlink(missing))
        continue;
      found.insert(found.end(), {entry.path() / "site-packages", entry.path() / "dist-packages"});
    }
  }
  return found;
}

// Returns the PATH that `uv run` or `conda run` gives the words after `run`.
std::string path_after_run(const std::vector<std::string>& words, std::size_t run,
                           const Path& workdir) {
  const std::string known = environment_variable("HOME") + "/.conda/environments.txt";
  std::string path = environment_variable("PATH");
  const auto add = [&](const Path& prefix) { path = (workdir / prefix / "bin:").string() + path; };
  if (Path(words[run - 1]).filename() == "uv") {
    add(".venv");
    return path;
  }
  for (std::size_t i = run + 1; i + 1 < words.size(); ++i) {
    const std::vector<std::string> option = split(words[i], '=');
    const std::string& value = option.size() > 1 ? option[1] : words[i + 1];
    if (is_among(option[0], "-p --prefix")) add(value);
    if (!is_among(option[0], "-n --name")) continue;
    for (const std::string& prefix : split(read_file(known).value_or(""), '\n')) {
      if (prefix.ends_with("/envs/" + value)) add(prefix);
    }
  }
  return path;
}

Path file_of_module(const std::string& module, const std::string& program, const std::string& path,
                    const Path& workdir) {
  std::vector<Path> roots;
  // A package that is installed as editable mostly lies under src.
  for (const std::string& root : split(":" + environment_variable("PYTHONPATH") + ":src", ':'))
    roots.push_back(workdir / root);
  for (const Path& install : editable_installs(program, path, workdir))
    roots.insert(roots.end(), {install, install.parent_path()});
  std::ranges::copy(site_folders(program, path, workdir), std::back_inserter(roots));
  std::vector<Path> candidates;
  for (const Path& root : roots) {
    for (const char* ending : {"/__main__.py", ".py", "/__init__.py"})
      candidates.push_back(root / (replace_all(module, ".", "/") + ending));
  }
  return first_file(candidates);
}

// Returns the start of a file that has a `#!` line or the name of a shell script.
std::string text_of_script(const Path& file) {
  constexpr std::size_t longest = 64 << 10;
  if (first_file({file}).empty() || ::access(file.c_str(), R_OK) != 0) return "";
  if (file.extension() != ".sh" && read_file(file, 0, 2) != "#!") return "";
  return read_file(file, 0, longest).value_or("");
}

// A console script imports its function, and calls it.
std::string module_of_console_script(const std::string& text) {
  const std::size_t start = text.find("\nfrom ");
  if (start == std::string::npos || !contains(text, "sys.exit(")) return "";
  const std::string_view line = std::string_view(text).substr(start + 6);
  return std::string(line.substr(0, line.find(' ')));
}

// `uv run` installs the project's console scripts only when it starts.
std::string module_in_pyproject(const std::string& name, const Path& workdir) {
  bool is_in_scripts = false;
  for (std::string line : split(read_file(workdir / "pyproject.toml").value_or(""), '\n')) {
    std::erase_if(line, [](char c) { return is_one_of(c, " \t\r'\""); });
    if (line.starts_with('[')) is_in_scripts = contains(line, ".scripts]");
    if (is_in_scripts && line.starts_with(name + "="))
      return split(line.substr(name.size() + 1), ':').front();
  }
  return "";
}

bool has_hydra_main(const Path& file) {
  return !file.empty() && !find_decorators(read_file(file).value_or("")).empty();
}

std::optional<ScriptInCommand> find_in_words(const std::vector<std::string>& words,
                                             const Path& workdir) {
  std::string python;
  std::string path = environment_variable("PATH");
  bool is_after_run = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const auto rest = [&] {
      return std::vector(words.begin() + static_cast<std::ptrdiff_t>(i) + 1, words.end());
    };
    if (contains(word, " ") && first_file({workdir / word}).empty()) continue;
    if (word.ends_with(".py") && !contains(word, "=") && !word.starts_with("-m"))
      return ScriptInCommand{word, first_file({workdir / word, word}), rest()};
    const bool is_attached = !python.empty() && word.size() > 2 && word.starts_with("-m");
    if (is_attached || ((!python.empty() || is_after_run) && is_among(word, "-m --module") &&
                        i + 1 < words.size())) {
      const std::string module = is_attached ? word.substr(2) : words[++i];
      if (contains(" cProfile coverage debugpy pdb ", " " + module + " ")) continue;
      return ScriptInCommand{module, file_of_module(module, python, path, workdir), rest()};
    }
    if (Path(word).filename().string().starts_with("python")) python = word;
    if (word == "run" && i > 0 && !std::exchange(is_after_run, true)) {
      path = path_after_run(words, i, workdir);
    } else if ((i == 0 || is_after_run) && !word.starts_with('-')) {
      const auto program = find_program(word, path, workdir);
      std::string module = program ? module_of_console_script(text_of_script(*program)) : "";
      if (module.empty() && is_after_run) module = module_in_pyproject(word, workdir);
      const Path file = module.empty() ? Path() : file_of_module(module, word, path, workdir);
      // Any other word after `run` may be the value of an option, as in `--with tensorboard`.
      const bool is_program = i == 0 || words[i - 1] == "run" || has_hydra_main(file);
      if (!file.empty() && is_program &&
          !is_among(Path(word).filename().native(), "uv conda mamba poetry pixi torchrun"))
        return ScriptInCommand{word, file, rest()};
    }
  }
  return std::nullopt;
}

// Splits a shell's lines into commands and words, well enough to find a script's name.
std::vector<std::vector<std::string>> commands_in(const std::string& text) {
  std::vector<std::vector<std::string>> commands;
  for (const std::string& line : split(replace_all(text, "\\\n", " "), '\n')) {
    commands.emplace_back();
    for (std::string word : split(replace_all(replace_all(line, "\t", " "), ";", " ; "), ' ')) {
      if (word.starts_with('#')) break;
      std::erase_if(word, [](char c) { return is_one_of(c, "'\""); });
      if (!word.empty() && (is_one_of(word.front(), ";&|<>") || word.starts_with("2>"))) {
        commands.emplace_back();
      } else if (!word.empty() && word != "$@" && word != "$*") {
        commands.back().push_back(std::move(word));
      }
    }
  }
  return commands;
}

}  // namespace

ScriptInCommand locate_script(const std::vector<std::string>& command, const Path& workdir) {
  if (auto direct = find_in_words(command, workdir)) return *direct;
  std::vector<ScriptInCommand> wrapped;
  for (std::size_t i = 0; i < command.size() && wrapped.empty(); ++i) {
    const bool is_line = i > 0 && command[i - 1].starts_with('-') && command[i - 1].ends_with('c');
    for (const auto& words :
         commands_in(is_line ? command[i] : text_of_script(workdir / command[i]))) {
      auto script = words.empty() ? std::nullopt : find_in_words(words, workdir);
      if (!script || !has_hydra_main(script->file)) continue;
      script->is_wrapped = true;
      if (i + 1 < command.size() && !is_line) script->arguments.push_back(command[i + 1]);
      wrapped.push_back(std::move(*script));
    }
  }
  if (wrapped.size() == 1) return wrapped.front();
  return {command.front(), {}, {command.begin() + 1, command.end()}};
}

std::vector<Path> editable_installs(const std::string& program, const std::string& path,
                                    const Path& workdir) {
  std::vector<Path> found;
  for (const Path& site : site_folders(program, path, workdir)) add_editables(site, found);
  return found;
}

}  // namespace xrun::runner
