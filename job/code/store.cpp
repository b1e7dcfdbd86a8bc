#include "job/code/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/hash2/xxh3.hpp>
#include <chrono>
#include <thread>
#include "base/host.hpp"

namespace xrun::job {
namespace {

constexpr mode_t stored_mode = 0500;
constexpr const char* mark_of_use = "used-on-";
constexpr std::int64_t nanoseconds_a_second = 1'000'000'000;

std::int64_t nanoseconds_of(const timespec& time) {
  return (time.tv_sec * nanoseconds_a_second) + time.tv_nsec;
}

mode_t usual_read_bits() {
  static const mode_t bits = [] {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    return 0044 & ~mask;
  }();
  return bits;
}

}  // namespace

std::string content_digest(std::string_view bytes) {
  boost::hash2::xxh3_128 hash;
  hash.update(bytes.data(), bytes.size());
  return to_string(hash.result());
}

std::string file_digest(const Path& file) {
  const Fd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  boost::hash2::xxh3_128 hash;
  std::array<char, 65536> buffer;
  ssize_t count = 0;
  // Boost 1.91 aborts, or gives another digest, if a short piece follows one that is longer than
  // this.
  constexpr ssize_t piece = 256;
  while ((count = ::read(input.get(), buffer.data(), buffer.size())) > 0) {
    for (ssize_t at = 0; at < count; at += piece)
      hash.update(&buffer[at], std::min(piece, count - at));
  }
  return count < 0 ? "" : to_string(hash.result());
}

std::optional<FileStatus> FileStatus::of(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return FileStatus{static_cast<std::uint64_t>(status.st_size), nanoseconds_of(status.st_mtim),
                    nanoseconds_of(status.st_ctim), (usual_read_bits() & ~status.st_mode) != 0};
}

std::string FileStatus::stamp() const {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const bool counts_seconds = changed % nanoseconds_a_second == 0;
  const std::int64_t tick = counts_seconds ? 2 * nanoseconds_a_second : nanoseconds_a_second / 50;
  return fmt::format("{:x}-{:x}", size, nanoseconds_of(now) - changed > tick ? changed : 0);
}

bool FileStatus::has_stamp(std::string_view stamp) const {
  return changed != 0 && stamp == fmt::format("{:x}-{:x}", size, changed);
}

CodeStore CodeStore::of_user(const Path& root) {
  return CodeStore(root / fmt::format(".code-{}", ::geteuid()));
}

Path CodeStore::last_manifest(const Path& checkout) const {
  return path_ / ("last-" + digest(checkout.string()));
}

Fd CodeStore::open_for_adding() const {
  for (const Path& folder : {path_, path_ / "files"}) {
    if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
      throw_system_error("make " + folder.string());
  }
  Fd lock = open_file(path_ / "lock", O_RDWR | O_CREAT, 0600);
  while (!try_lock(lock, Lock::shared)) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  write_file(path_ / (mark_of_use + host_name()), "", O_TRUNC);
  return lock;
}

std::string CodeStore::add_text(std::string_view text) {
  std::string digest = content_digest(text);
  // A power cut may have left the file short.
  if (const auto known = FileStatus::of(file(digest)); known && known->size == text.size())
    return digest;
  write_atomically(file(digest), text, stored_mode);
  added_.push_back(file(digest));
  return digest;
}

std::string CodeStore::add_file(const Path& original) {
  constexpr std::uint64_t largest_in_memory = 1 << 20;
  if (size_of(original) <= largest_in_memory) return add_text(read_file(original).value_or(""));
  const Path partial = file("." + random_hex(12));
  std::filesystem::copy_file(original, partial);
  ::chmod(partial.c_str(), stored_mode);
  std::string digest = file_digest(partial);
  std::filesystem::rename(partial, added_.emplace_back(file(digest)));
  return digest;
}

void CodeStore::link(const std::string& digest, const Path& name) const {
  if (::link(file(digest).c_str(), name.c_str()) == 0 || errno == EEXIST) return;
  const Path partial = name.string() + "." + random_hex(6);
  std::filesystem::copy_file(file(digest), partial);
  std::filesystem::rename(partial, name);
}

void CodeStore::free_all_but(const std::function<std::set<std::string>()>& in_use) const {
  const Fd lock(::open((path_ / "lock").c_str(), O_RDWR | O_CLOEXEC));
  if (!lock || !try_lock(lock, Lock::exclusive)) return;
  const std::set<std::string> kept = in_use();
  // The lock may not reach a machine that is submitting a sweep.
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    const auto age = std::chrono::file_clock::now() - entry.last_write_time();
    if (name.starts_with(mark_of_use) && name != mark_of_use + host_name() &&
        age < std::chrono::minutes(10))
      return;
  }
  for (const auto& entry : std::filesystem::directory_iterator(path_ / "files")) {
    if (!kept.contains(entry.path().filename())) std::filesystem::remove(entry.path());
  }
}

}  // namespace xrun::job
