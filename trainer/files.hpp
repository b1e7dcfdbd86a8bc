#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace xrun::trainer {

// An open file. Every failure is an Error that names the file.
class File {
 public:
  File(std::filesystem::path path, int open_flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }
  std::string read_all();
  void write(std::string_view bytes);
  // Returns once what was written would survive a power cut.
  void sync();

 private:
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

std::string read_whole(const std::filesystem::path& path);
// The bytes themselves, unless they are gzip data. `name` is for errors.
std::string gunzip(std::string bytes, const std::string& name);

}  // namespace xrun::trainer
