#include "web/run_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>

namespace xrun::web {
namespace {

// Names what a descriptor is open on. A link that is changed later cannot redirect it.
Path name_of(const Fd& handle) { return fmt::format("/proc/self/fd/{}", handle.get()); }

RunFiles::Entry entry_of(const Fd& handle, std::string name) {
  using enum RunFiles::Kind;
  struct stat facts{};
  if (!handle || ::fstat(handle.get(), &facts) != 0) return {std::move(name)};
  const auto kind = S_ISDIR(facts.st_mode) ? folder : S_ISREG(facts.st_mode) ? file : other;
  return {std::move(name), kind, kind == file ? static_cast<std::uint64_t>(facts.st_size) : 0};
}

}  // namespace

// The root and a sweep may be links. The run's own directory is not resolved, so if it is a link
// then nothing lies inside it.
RunFiles::RunFiles(const Path& dir)
    : dir_(std::filesystem::weakly_canonical(dir.parent_path()) / dir.filename()) {}

Fd RunFiles::locate(const Path& path) const {
  if (path.is_absolute() || path.native().find('\0') != std::string::npos) return {};
  Fd handle(::open((dir_ / path).c_str(), O_PATH | O_CLOEXEC));
  if (!handle) return {};
  const Path real = std::filesystem::read_symlink(name_of(handle));
  return std::ranges::mismatch(dir_, real).in1 == dir_.end() ? std::move(handle) : Fd();
}

RunFiles::File RunFiles::open(const std::string& path) const {
  const Fd handle = locate(path);
  const Entry entry = entry_of(handle, path);
  if (entry.kind != Kind::file)
    throw NotFound(fmt::format("there is no file '{}' inside the run's directory", path));
  Fd file(::open(name_of(handle).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_system_error(fmt::format("open {}", (dir_ / path).string()));
  return {std::move(file), entry.size};
}

RunFiles::Folder RunFiles::list(const std::string& path, std::size_t limit) const {
  const Fd handle = locate(path);
  if (!handle && path.empty()) return {};  // the run has not started
  if (entry_of(handle, path).kind != Kind::folder)
    throw NotFound(fmt::format("there is no folder '{}' inside the run's directory", path));
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(name_of(handle)))
    names.push_back(entry.path().filename());
  Folder folder{.total = names.size()};
  std::ranges::sort(names);
  names.resize(std::min(names.size(), limit));
  for (const std::string& name : names)
    folder.entries.push_back(entry_of(locate(Path(path) / name), name));
  std::ranges::sort(folder.entries, {},
                    [](const Entry& entry) { return std::tie(entry.kind, entry.name); });
  return folder;
}

}  // namespace xrun::web
