#include "config/tree_disk.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/files.hpp"
#include "config/limits.hpp"

namespace xrun::config {
namespace {

std::string key_of_file(const Path& path) {
  return std::filesystem::absolute(path.empty() ? "." : path).lexically_normal();
}

std::string key_of_folder(const Path& path) { return key_of_file(path / ""); }

}  // namespace

bool TreeDisk::has_file(const Path& path) const {
  std::error_code ignored;
  return files_ ? files_->contains(key_of_file(path)) : is_regular_file(path, ignored);
}

bool TreeDisk::has_folder(const Path& path) const {
  std::error_code ignored;
  return files_ ? !list(path, 1).empty() : is_directory(path, ignored);
}

std::set<std::string> TreeDisk::list(const Path& folder, std::size_t most) const {
  std::set<std::string> names;
  if (files_) {
    const std::string start = key_of_folder(folder);
    for (auto file = files_->lower_bound(start);
         file != files_->end() && file->first.starts_with(start) && names.size() < most; ++file) {
      const std::string below = file->first.substr(start.size());
      names.insert(below.substr(0, std::min(below.find('/'), below.size()) + 1));
    }
    return names;
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (names.size() >= most) break;
    const std::string name = entry.path().filename();
    // Editors and archivers leave hidden files, such as ._x.yaml, beside the real ones.
    if (name.starts_with('.') || name == "__pycache__") continue;
    names.insert(entry.is_directory(ignored) ? name + '/' : name);
  }
  return names;
}

std::string TreeDisk::read(const Path& file) const {
  if (files_) {
    if (const auto& content = files_->at(key_of_file(file))) return *content;
  }
  if (size_of(file) > max_file_bytes) {
    throw UsageError(
        fmt::format("{}: a config file may have {} MiB at most. Keep data in a file of "
                    "its own, and give its path.",
                    file.string(), max_file_bytes >> 20));
  }
  try {
    return read_file(file).value_or("");
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

// A tree may be a project's root, with data sets and links that lead in circles below it.
TreeFiles TreeDisk::read_all(std::vector<Path> folders, std::vector<Path> files,
                             const Path& skipped) const {
  constexpr std::size_t most_in_a_folder = 5'000;
  constexpr std::size_t most_entries = 20'000;
  constexpr std::uint64_t largest_file = 1 << 20;
  const std::string skipped_key = key_of_folder(skipped);
  for (std::size_t next = 0, entries = 0; next < folders.size() && entries < most_entries; ++next) {
    const Path folder = folders[next];
    for (const std::string& name : list(folder, most_in_a_folder)) {
      ++entries;
      if (name.ends_with(".yaml")) files.push_back(folder / name);
      if (name.ends_with('/') && key_of_folder(folder / name) != skipped_key)
        folders.push_back(folder / name);
    }
  }
  TreeFiles all;
  for (const Path& file : files) {
    if (!has_file(file)) continue;
    const auto [entry, is_new] = all.try_emplace(key_of_file(file));
    if (is_new && size_of(file) <= largest_file && ::access(file.c_str(), R_OK) == 0)
      entry->second = read(file);
  }
  return all;
}

}  // namespace xrun::config
