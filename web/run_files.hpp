#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "web/http.hpp"

namespace xrun::web {

// Gives the files in one run's directory, and no others. A symbolic link is followed only if it
// ends inside. Paths are relative to the directory; one that is missing or leads out is a NotFound.
class RunFiles {
 public:
  struct File {
    Fd fd;
    std::uint64_t size = 0;
  };
  enum class Kind { folder, file, other };
  struct Entry {
    std::string name;
    Kind kind = Kind::other;  // also for a link that leads out, or nowhere
    std::uint64_t size = 0;
  };
  struct Folder {
    std::vector<Entry> entries;  // by kind, then by name
    std::size_t total = 0;
  };

  explicit RunFiles(const Path& dir);

  // Opens a plain file for reading.
  File open(const std::string& path) const;
  Folder list(const std::string& path, std::size_t limit) const;

 private:
  // Returns a handle with no access to the content. It is closed if the path is missing or leads
  // out.
  Fd locate(const Path& path) const;

  Path dir_;
};

}  // namespace xrun::web
