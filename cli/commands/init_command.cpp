#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "config/builtin.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Returns false, and touches nothing, if there is something at `path`.
bool write_new_file(const std::filesystem::path& path, std::string_view text) {
  const auto fail = [&](const std::string& reason) {
    throw Error(fmt::format("cannot write {}: {}.", path.string(), reason));
  };
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) fail(error.message());
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (!file && errno == EEXIST) return false;
  if (!file) fail(std::strerror(errno));
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) == 0 && written) return true;
  const std::string reason = std::strerror(errno);
  std::filesystem::remove(path, error);
  fail(reason);
  return false;
}

}  // namespace

int init_command(Arguments& arguments) {
  std::string folder = "conf";
  arguments.option("FOLDER", folder, "Where the configs go (default: conf)");
  if (!arguments.parse()) return exit_success;
  if (folder.empty()) throw UsageError("the folder's name is empty.");

  for (const config::BuiltinFile& file : config::builtin_files()) {
    if (!file.is_trainers()) continue;
    const auto path = std::filesystem::path(folder) / file.path;
    fmt::print("{} {}\n", write_new_file(path, file.text) ? "wrote" : "kept ", path.string());
  }
  fmt::print("Edit them, then run 'xrun train{}'.\n",
             folder == "conf" ? "" : " --config-path " + folder);
  return exit_success;
}

}  // namespace xrun::cli
