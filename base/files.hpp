#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "xrun/types.hpp"

// Every failure here is an Error that names the path and the system's reason.
namespace xrun {

// Throws "cannot ACTION: REASON", with the reason taken from errno.
[[noreturn]] void throw_system_error(std::string_view action);

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd();

  int get() const { return fd_; }
  // The caller now owns the descriptor.
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// open(2), close-on-exec.
Fd open_file(const Path& path, int flags, mode_t mode = 0666);
void write_all(const Fd& file, std::string_view bytes, const Path& path);
// Writes to a file that nobody reads yet, or with O_APPEND adds to one. Unlike write_all(), this
// also learns of a full quota on a network file system.
void write_file(const Path& path, std::string_view bytes, int flags = O_EXCL);
// These return once what was written would survive a power cut. The paths are files and folders of
// one file system, and may be missing.
void sync_to_disk(const Fd& file, const Path& path);
void sync_to_disk(std::span<const Path> paths);
// A file that has no name, and is gone when its last descriptor is closed.
Fd file_in_memory(std::string_view content);

// At most `limit` bytes from `offset` on, or nothing if there is no such file.
std::optional<std::string> read_file(const Path& path, std::uint64_t offset = 0,
                                     std::size_t limit = SIZE_MAX);
// 0 if there is no such file.
std::uint64_t size_of(const Path& path);
// The last lines of a file, not reaching back before `start`.
std::string last_lines(const Path& path, std::size_t count, std::uint64_t start = 0);

// The file appears whole, by rename, or not at all.
void write_atomically(const Path& path, std::string_view bytes, mode_t mode = 0666);

// Calls `on_line` for each complete line from `offset` to `limit`, in bounded memory, and returns
// the offset after the last one. A missing file has no lines.
std::uint64_t read_lines(const Path& path, std::uint64_t offset,
                         const std::function<void(std::string_view)>& on_line,
                         std::uint64_t limit = UINT64_MAX);

// A file that only grows. append() first ends a line that an earlier writer, or a write that
// failed, left torn.
class AppendFile {
 public:
  explicit AppendFile(Path path);
  void append(std::string_view bytes);
  // Throws if the file system has lost what was appended, which NFS tells only now.
  void flush() const;
  void sync() const { sync_to_disk(file_, path_); }

 private:
  Path path_;
  Fd file_;
  bool is_torn_ = false;
};

enum class Lock { none, shared, exclusive };

// Sets the lock on a range of bytes (length 0: the whole file), and says whether it could without
// waiting. A lock belongs to the open file, so it lasts until every process that inherited the
// descriptor has closed it. On a file system that has no locks it always succeeds.
bool try_lock(const Fd& file, Lock lock, off_t start = 0, off_t length = 0);

// Whether any open file holds a lock on this one. It takes none itself.
bool is_locked(const Path& path);

// Whether the file system of this folder takes locks at all.
bool has_locks(const Path& folder);

// Whether `path` is `folder` or lies below it, by their names alone.
bool is_within(const Path& path, const Path& folder);

std::string random_hex(std::size_t digits);
// A stable, not cryptographic, digest of 16 hex digits.
std::string digest(std::string_view bytes);

}  // namespace xrun
