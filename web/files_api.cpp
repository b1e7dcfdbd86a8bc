// Serves the files in one run's directory, and no others. A symbolic link is followed only if it
// ends inside. Paths are relative to the directory; one that is missing or leads out is a NotFound.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/json.hpp"
#include "web/api.hpp"

namespace xrun::web {
namespace {

enum class EntryKind { folder, file, other };
NLOHMANN_JSON_SERIALIZE_ENUM(EntryKind, {{EntryKind::folder, "folder"},
                                         {EntryKind::file, "file"},
                                         {EntryKind::other, "other"}})

struct Entry {
  std::string name;
  EntryKind kind = EntryKind::other;  // also for a link that leads out, or nowhere
  std::uint64_t size = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Entry, name, kind, size)

// The root and a sweep may be links. The run's own directory is not resolved, so if it is a link
// then nothing lies inside it.
Path directory_of(const std::vector<results::Run>& found) {
  if (found.size() != 1) throw UsageError("the request must name one run");
  const Path& dir = found.front().dir;
  return std::filesystem::weakly_canonical(dir.parent_path()) / dir.filename();
}

// Names what a descriptor is open on. A link that is changed later cannot redirect it.
Path name_of(const Fd& handle) { return fmt::format("/proc/self/fd/{}", handle.get()); }

// Returns a handle with no access to the content. It is closed if the path is missing or leads out.
Fd locate(const Path& dir, const Path& path) {
  if (path.is_absolute() || path.native().find('\0') != std::string::npos) return {};
  Fd handle(::open((dir / path).c_str(), O_PATH | O_CLOEXEC));
  if (!handle) return {};
  const Path real = std::filesystem::read_symlink(name_of(handle));
  return is_within(real, dir) ? std::move(handle) : Fd();
}

Entry entry_of(const Fd& handle, std::string name) {
  using enum EntryKind;
  struct stat facts{};
  if (!handle || ::fstat(handle.get(), &facts) != 0) return {std::move(name)};
  const auto kind = S_ISDIR(facts.st_mode) ? folder : S_ISREG(facts.st_mode) ? file : other;
  return {std::move(name), kind, kind == file ? static_cast<std::uint64_t>(facts.st_size) : 0};
}

// Opens a plain file for reading, and returns it with its size.
std::pair<Fd, std::uint64_t> open_inside(const Path& dir, const std::string& path) {
  const Fd handle = locate(dir, path);
  const Entry entry = entry_of(handle, path);
  if (entry.kind != EntryKind::file)
    throw NotFound(fmt::format("there is no file '{}' inside the run's directory", path));
  Fd file(::open(name_of(handle).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_system_error(fmt::format("open {}", (dir / path).string()));
  return {std::move(file), entry.size};
}

// Returns the names in a folder, sorted.
std::vector<std::string> names_inside(const Path& dir, const std::string& path) {
  const Fd handle = locate(dir, path);
  if (!handle && path.empty()) return {};  // the run has not started
  if (entry_of(handle, path).kind != EntryKind::folder)
    throw NotFound(fmt::format("there is no folder '{}' inside the run's directory", path));
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(name_of(handle)))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// Only pictures that can hold no script get their own type.
std::string type_of_file(const Path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".jpg") return "image/jpeg";
  const bool is_picture =
      suffix == ".png" || suffix == ".jpeg" || suffix == ".gif" || suffix == ".webp";
  return is_picture ? "image/" + suffix.substr(1) : "application/octet-stream";
}

}  // namespace

Response Api::folder(const Request& request) {
  constexpr std::size_t most_entries = 2000;
  const Path dir = directory_of(named_runs(request));
  const Path path = request.text("path");
  const std::vector<std::string> names = names_inside(dir, path);
  std::vector<Entry> entries;
  for (const std::string& name : names | std::views::take(most_entries))
    entries.push_back(entry_of(locate(dir, path / name), name));
  std::ranges::stable_sort(entries, {}, &Entry::kind);
  return {.type = "application/json",
          .body = job::to_line({{"entries", entries}, {"total", names.size()}})};
}

Response Api::file(const Request& request) {
  const std::string path = request.text("path");
  auto [fd, size] = open_inside(directory_of(named_runs(request)), path);
  return {.type = type_of_file(path),
          .headers = {{"Content-Disposition", "attachment"}},
          .file = std::move(fd),
          .file_size = size};
}

Response Api::tail(const Request& request) {
  constexpr std::uint64_t most_bytes = 1 << 20;
  const std::string path = request.text("path");
  const auto limit = std::min(request.number("limit", most_bytes), most_bytes);
  const auto from = request.number<std::uint64_t>("from", 0);
  const auto [fd, size] = open_inside(directory_of(named_runs(request)), path);
  const std::uint64_t start = std::max(from <= size ? from : 0, size - std::min(size, limit));
  std::string bytes(size - start, '\0');
  const ssize_t count = ::pread(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(start));
  if (count < 0) throw_system_error("read " + path);
  bytes.resize(count);
  return {.type = "application/octet-stream",
          .body = std::move(bytes),
          .headers = {{"X-Offset", std::to_string(start)}}};
}

}  // namespace xrun::web
