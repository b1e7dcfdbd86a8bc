#include "trainer/files.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <memory>

#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {

void sync_to_disk(const Fd& file, const Path& path) {
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (fsync(file.get()) != 0 && errno != EINVAL) throw_system_error("write " + path.string());
}

std::string read_decompressed(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw_system_error("read " + path.string());
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  int status = Z_OK;
  // Each read clears the error of the one before, so each is checked.
  while (status == Z_OK) {
    const int size = gzread(file.get(), buffer.data(), buffer.size());
    gzerror(file.get(), &status);
    if (size == 0 && status == Z_OK) return bytes;
    if (size > 0) bytes.append(buffer.data(), size);
    heartbeat();
  }
  if (status == Z_ERRNO) throw_system_error("read " + path.string());
  throw Error(
      fmt::format("{}: the gzip data is damaged or cut short; get it again", path.string()));
}

}  // namespace xrun::trainer
