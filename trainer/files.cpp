#include "trainer/files.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>

#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// What the gzip trailer says, within what deflate can reach.
std::size_t likely_inflated_size(const std::string& bytes) {
  std::uint32_t size = 0;
  if (bytes.size() >= sizeof size) {
    std::memcpy(&size, &bytes[bytes.size() - sizeof size], sizeof size);
  }
  return std::min<std::size_t>(size, bytes.size() * 1032);
}

}  // namespace

std::string read_whole(const Path& path) {
  auto bytes = read_file(path);
  if (!bytes) throw Error(fmt::format("there is no file {}", path.string()));
  return std::move(*bytes);
}

void sync_to_disk(const Fd& file, const Path& path) {
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (fsync(file.get()) != 0 && errno != EINVAL) throw_system_error("write " + path.string());
}

std::string gunzip(std::string bytes, const std::string& name) {
  if (!bytes.starts_with("\x1f\x8b")) return bytes;
  z_stream stream{};
  constexpr int gzip_format = 16 + MAX_WBITS;
  if (inflateInit2(&stream, gzip_format) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);

  std::string plain;
  plain.reserve(likely_inflated_size(bytes));
  std::array<char, 1 << 16> buffer;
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
