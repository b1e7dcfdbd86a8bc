#include <fmt/format.h>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "config/builtin.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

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
