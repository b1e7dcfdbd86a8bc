#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "xrun/error.hpp"

namespace xrun {
namespace {

constexpr std::size_t first_read_size = 4096;

Fd open_if_present(const Path& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT && errno != ENOTDIR && errno != ESRCH)
    throw_system_error("read " + path.string());
  return file;
}

// A network file system takes any write, and reports a full disk or quota when the file is closed.
void close_written(int descriptor, const Path& path) {
  if (::close(descriptor) != 0 && errno != EINTR) throw_system_error("write " + path.string());
}

// Returns how much of `buffer` it filled, which is less than all only at the file's end.
std::size_t read_into(std::span<char> buffer, const Fd& file, std::uint64_t offset,
                      const Path& path) {
  std::size_t have = 0;
  while (have < buffer.size()) {
    const ssize_t got =
        ::pread(file.get(), &buffer[have], buffer.size() - have, static_cast<off_t>(offset + have));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_system_error("read " + path.string());
    have += std::max<ssize_t>(got, 0);
  }
  return have;
}

}  // namespace

void throw_system_error(std::string_view action) {
  throw Error(fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd old(std::exchange(fd_, std::exchange(other.fd_, -1)));
  return *this;
}

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

Fd open_file(const Path& path, int flags, mode_t mode) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_system_error("open " + path.string());
  return file;
}

void write_all(const Fd& file, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      throw_system_error("write " + path.string());
    }
  }
}

void sync_to_disk(const Fd& file, const Path& path) {
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (::fsync(file.get()) != 0 && errno != EINVAL) throw_system_error("write " + path.string());
}

void sync_to_disk(std::span<const Path> paths) {
  constexpr std::size_t most_one_by_one = 32;
  for (const Path& path : paths) {
    const Fd file = open_if_present(path);
    if (!file) continue;
    if (paths.size() > most_one_by_one && ::syncfs(file.get()) == 0) return;
    sync_to_disk(file, path);
  }
}

Fd file_in_memory(std::string_view content) {
  Fd file(::memfd_create("xrun", MFD_CLOEXEC));
  if (!file) throw_system_error("make a file in memory");
  ::fchmod(file.get(), 0600);
  write_all(file, content, "a file in memory");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::optional<std::string> read_file(const Path& path, std::uint64_t offset, std::size_t limit) {
  const Fd file = open_if_present(path);
  if (!file) return std::nullopt;
  // The size is not asked for, since files under /proc have none.
  std::string bytes;
  std::size_t have = 0;
  while (have == bytes.size() && have < limit) {
    bytes.resize(std::min(limit, std::max(first_read_size, 2 * have)));
    have += read_into(std::span(bytes).subspan(have), file, offset + have, path);
  }
  bytes.resize(have);
  return bytes;
}

std::uint64_t size_of(const Path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

std::string last_lines(const Path& path, std::size_t count, std::uint64_t start) {
  constexpr std::uint64_t window = 8192;
  const std::uint64_t size = size_of(path);
  const std::uint64_t from = std::max(start, size - std::min(size, window));
  std::string text = read_file(path, from, window).value_or("");
  text.erase(text.find_last_not_of("\r\n") + 1);
  for (std::size_t i = text.size(); i-- > 0;) {
    if (text[i] == '\n' && --count == 0) return text.substr(i + 1);
  }
  return text;
}

void write_file(const Path& path, std::string_view bytes, int flags) {
  Fd file = open_file(path, O_WRONLY | O_CREAT | flags);
  write_all(file, bytes, path);
  close_written(file.release(), path);
}

void write_atomically(const Path& path, std::string_view bytes, mode_t mode) {
  const Path partial =
      path.parent_path() / fmt::format(".{}.{}", path.filename().string(), random_hex(6));
  try {
    Fd file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file) throw_system_error("write " + path.string());
    write_all(file, bytes, path);
    close_written(file.release(), path);
    if (::rename(partial.c_str(), path.c_str()) != 0) throw_system_error("write " + path.string());
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
}

std::uint64_t read_lines(const Path& path, std::uint64_t offset,
                         const std::function<void(std::string_view)>& on_line,
                         std::uint64_t limit) {
  constexpr std::size_t usual_size = 256 << 10;  // stays in the processor's cache
  constexpr std::size_t largest_size = 4 << 20;  // a longer line is passed on in pieces
  const Fd file = open_if_present(path);
  if (!file || offset >= limit) return offset;
  for (std::string buffer(first_read_size, '\0');;) {
    const auto room = std::span(buffer).first(std::min(buffer.size(), limit - offset));
    const std::string_view block(buffer.data(), read_into(room, file, offset, path));
    std::size_t start = 0;
    for (std::size_t end = 0; (end = block.find('\n', start)) != std::string::npos; start = end + 1)
      on_line(block.substr(start, end - start));
    offset += start;
    if (block.size() < buffer.size()) return offset;
    if (start == 0 && block.size() == largest_size) {
      on_line(block);
      offset += largest_size;
    } else if (start == 0 || block.size() < usual_size) {
      buffer.resize(2 * block.size());
    }
  }
}

AppendFile::AppendFile(Path path)
    : path_(std::move(path)), file_(open_file(path_, O_RDWR | O_CREAT | O_APPEND)) {
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  char last = '\n';
  is_torn_ = size > 0 && ::pread(file_.get(), &last, 1, size - 1) == 1 && last != '\n';
}

void AppendFile::append(std::string_view bytes) {
  if (std::exchange(is_torn_, true)) write_all(file_, "\n", path_);
  write_all(file_, bytes, path_);
  is_torn_ = false;
}

void AppendFile::flush() const {
  if (const int copy = ::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0); copy >= 0)
    close_written(copy, path_);
}

bool try_lock(const Fd& file, Lock lock, off_t start, off_t length) {
  struct flock range{};
  range.l_type = F_UNLCK;
  if (lock != Lock::none) range.l_type = lock == Lock::shared ? F_RDLCK : F_WRLCK;
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return ::fcntl(file.get(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool is_locked(const Path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock range{};
  range.l_type = F_WRLCK;
  return file && ::fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool has_locks(const Path& folder) {
  const Fd file(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock range{};
  range.l_type = F_RDLCK;
  return ::fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::string random_hex(std::size_t digits) {
  std::string text(digits, '\0');
  if (::getentropy(text.data(), digits) != 0) throw_system_error("get random bytes");
  for (char& digit : text) digit = "0123456789abcdef"[digit & 15];
  return text;
}

std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

}  // namespace xrun
