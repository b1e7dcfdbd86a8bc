#include "runner/programs/python_paths.hpp"

#include <unistd.h>

#include <set>

#include "base/process.hpp"
#include "base/text.hpp"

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

}  // namespace

std::vector<Path> editable_installs(const std::string& program, const std::string& path,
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
      for (const char* site : {"site-packages", "dist-packages"})
        add_editables(entry.path() / site, found);
    }
  }
  return found;
}

}  // namespace xrun::runner
