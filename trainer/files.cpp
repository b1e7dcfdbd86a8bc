#include "trainer/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>

#include "config/error.hpp"
#include "trainer/supervision.hpp"

namespace xrun::trainer {
namespace {

using ReadBuffer = std::array<char, 1 << 16>;

// What the gzip trailer says, within what deflate can reach.
std::size_t likely_inflated_size(const std::string& bytes) {
  std::uint32_t size = 0;
  if (bytes.size() >= sizeof size) {
    std::memcpy(&size, &bytes[bytes.size() - sizeof size], sizeof size);
  }
  return std::min<std::size_t>(size, bytes.size() * 1032);
}

}  // namespace

File::File(std::filesystem::path path, int open_flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), open_flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail((open_flags & O_ACCMODE) == O_RDONLY ? "read" : "write");
}

File::~File() { close(descriptor_); }

std::string File::read_all() {
  std::string bytes;
  if (struct stat status{}; fstat(descriptor_, &status) == 0) bytes.reserve(status.st_size);
  ReadBuffer buffer;
  while (const auto count = read(descriptor_, buffer.data(), buffer.size())) {
    if (count < 0) fail("read");
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail("write");
    bytes.remove_prefix(count);
  }
}

void File::sync() {
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("write");
}

void File::fail(std::string_view action) const {
  const char* reason = std::strerror(errno);
  throw Error(fmt::format("cannot {} {}: {}", action, path_.string(), reason));
}

std::string read_whole(const std::filesystem::path& path) {
  return File(path, O_RDONLY).read_all();
}

std::string gunzip(std::string bytes, const std::string& name) {
  if (!bytes.starts_with("\x1f\x8b")) return bytes;
  z_stream stream{};
  constexpr int gzip_format = 16 + MAX_WBITS;
  if (inflateInit2(&stream, gzip_format) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);

  std::string plain;
  plain.reserve(likely_inflated_size(bytes));
  ReadBuffer buffer;
  for (std::size_t done = 0;;) {
    stream.next_in = reinterpret_cast<Bytef*>(bytes.data() + done);
    stream.avail_in = static_cast<uInt>(std::min(bytes.size() - done, buffer.size()));
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw Error(fmt::format("{}: the gzip data is damaged or cut short; get it again", name));
    }
    plain.append(buffer.data(), buffer.size() - stream.avail_out);
    done = reinterpret_cast<char*>(stream.next_in) - bytes.data();
    if (status == Z_STREAM_END && done == bytes.size()) return plain;
    if (status == Z_STREAM_END) inflateReset(&stream);  // another member follows
    heartbeat();
  }
}

}  // namespace xrun::trainer
