#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/files.hpp"

struct evp_md_ctx_st;

// How the trainer fetches, reads, checks and syncs files.
namespace xrun::trainer {

// Reads a whole file, through zlib if it is gzip data. A missing file is an Error.
std::string read_decompressed(const Path& path);

// Makes sure that `file` exists. Of all processes that ask at once, one downloads it and the others
// wait. It appears only when whole and of that MD5, which is what data sets' makers publish.
void download_once(const std::string& url, const Path& file, const std::string& md5);

// A hash of bytes that arrive in pieces.
class Digest {
 public:
  explicit Digest(const char* algorithm = "SHA256");
  void add(std::string_view bytes);
  // Call once, last.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace xrun::trainer
