#include "results/disk_size.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <set>

namespace xrun::results {

std::uint64_t size_of_tree(const Path& path) {
  namespace fs = std::filesystem;
  std::uint64_t bytes = 0;
  std::set<ino_t> linked;
  // Says whether it is a folder.
  const auto count = [&](const Path& file) {
    struct stat facts{};
    if (::lstat(file.c_str(), &facts) != 0) return false;
    if (S_ISREG(facts.st_mode) && (facts.st_nlink == 1 || linked.insert(facts.st_ino).second))
      bytes += facts.st_size;
    return S_ISDIR(facts.st_mode);
  };
  if (!count(path)) return bytes;
  std::error_code error;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) count(entry->path());
  return bytes;
}

}  // namespace xrun::results
