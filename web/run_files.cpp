#include "web/run_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "web/http.hpp"

namespace xrun::web {
namespace {

constexpr std::string_view byte_mark = "\uFFFD";

// Names what a descriptor is open on. A link that is changed later cannot redirect it.
Path name_of(const Fd& handle) { return fmt::format("/proc/self/fd/{}", handle.get()); }

std::optional<struct stat> status_of(const Fd& handle) {
  struct stat facts{};
  return handle && ::fstat(handle.get(), &facts) == 0 ? std::optional(facts) : std::nullopt;
}

}  // namespace

std::string name_for_page(std::string_view name) {
  std::string text;
  for (std::size_t end = 0; end < name.size();) {
    const std::size_t start = end;
    const bool is_text = !is_surrogate(next_code_point(name, end));
    const std::string_view character = name.substr(start, end - start);
    if (is_text && character != byte_mark) {
      text += character;
      continue;
    }
    for (const unsigned char byte : character) text += fmt::format("{}{:02x}", byte_mark, byte);
  }
  return text;
}

std::string name_from_page(std::string_view name) {
  std::string bytes;
  for (std::size_t mark = 0; (mark = name.find(byte_mark)) != std::string_view::npos;) {
    const std::string_view digits = name.substr(mark + byte_mark.size(), 2);
    unsigned char byte = 0;
    std::from_chars(digits.begin(), digits.end(), byte, 16);
    bytes.append(name.substr(0, mark)).push_back(static_cast<char>(byte));
    name.remove_prefix(mark + byte_mark.size() + digits.size());
  }
  return bytes.append(name);
}

bool comes_before(std::string_view a, std::string_view b) {
  const auto take_number = [](std::string_view& text) {
    std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return std::pair(digits.size(), digits);
  };
  const bool in_bytes = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      if (const auto order = take_number(a) <=> take_number(b); order != 0) return order < 0;
      continue;
    }
    if (a.front() != b.front()) return a.substr(0, 1) < b.substr(0, 1);
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() && b.empty() ? in_bytes : a.empty();
}

// The root and a sweep may be links. The run's own directory is not resolved, so if it is a link
// then nothing lies inside it.
RunFiles::RunFiles(const std::vector<results::Run>& found) {
  if (found.size() != 1) throw UsageError("the request must name one run");
  const Path& dir = found.front().dir;
  dir_ = std::filesystem::weakly_canonical(dir.parent_path()) / dir.filename();
}

// Returns a handle with no access to the content. It is closed if the path is missing or leads out.
Fd RunFiles::locate(const Path& path) const {
  if (path.is_absolute() || path.native().find('\0') != std::string::npos) return {};
  Fd handle(::open((dir_ / path).c_str(), O_PATH | O_CLOEXEC));
  if (!handle) return {};
  const Path real = std::filesystem::read_symlink(name_of(handle));
  return is_within(real, dir_) ? std::move(handle) : Fd();
}

std::optional<struct stat> RunFiles::status(const Path& path) const {
  return status_of(locate(path));
}

std::pair<Fd, struct stat> RunFiles::open(const Path& path) const {
  const Fd handle = locate(path);
  const auto facts = status_of(handle);
  if (!facts || !S_ISREG(facts->st_mode))
    throw NotFound(fmt::format("there is no file '{}' inside the run's directory",
                               name_for_page(path.native())));
  Fd file(::open(name_of(handle).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_system_error(fmt::format("open {}", (dir_ / path).string()));
  return {std::move(file), *facts};
}

std::vector<std::string> RunFiles::names(const Path& folder) const {
  const Fd handle = locate(folder);
  if (!handle && folder.empty()) return {};  // the run has not started
  if (const auto facts = status_of(handle); !facts || !S_ISDIR(facts->st_mode))
    throw NotFound(fmt::format("there is no folder '{}' inside the run's directory",
                               name_for_page(folder.native())));
  std::vector<std::string> folders;
  std::vector<std::string> others;
  for (std::error_code gone;
       const auto& entry : std::filesystem::directory_iterator(name_of(handle)))
    (entry.is_directory(gone) ? folders : others).push_back(entry.path().filename());
  std::ranges::sort(folders, comes_before);
  std::ranges::sort(others, comes_before);
  std::ranges::move(others, std::back_inserter(folders));
  return folders;
}

std::string version_of(const struct stat& file) {
  return fmt::format("{}-{}-{}.{}", file.st_ino, file.st_size, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

std::string type_of_picture(const Path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".jpg") return "image/jpeg";
  return is_among(suffix, ".png .jpeg .gif .webp") ? "image/" + suffix.substr(1) : "";
}

}  // namespace xrun::web
