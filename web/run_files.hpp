#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/files.hpp"
#include "results/run.hpp"

// Reaches the files in one run's directory, and no others. A symbolic link is followed only if it
// ends inside. Paths are relative to the directory; one that is missing or leads out is a NotFound.
namespace xrun::web {

// A name need not be UTF-8, so the page gets U+FFFD and two hex digits for each byte that is not.
std::string name_for_page(std::string_view name);
std::string name_from_page(std::string_view name);
// Orders names as people do, with 2 before 10.
bool comes_before(std::string_view a, std::string_view b);

class RunFiles {
 public:
  // Throws a UsageError unless there is just one run.
  explicit RunFiles(const std::vector<results::Run>& found);

  const Path& dir() const { return dir_; }
  // Returns nothing if the path is missing or leads out.
  std::optional<struct stat> status(const Path& path) const;
  // Opens a plain file for reading.
  std::pair<Fd, struct stat> open(const Path& path) const;
  // Returns what a folder holds, with its folders first.
  std::vector<std::string> names(const Path& folder) const;

 private:
  Fd locate(const Path& path) const;

  Path dir_;
};

// Returns a word that changes when a file is written.
std::string version_of(const struct stat& file);
// Returns "" unless it is a picture of a kind that can hold no script.
std::string type_of_picture(const Path& path);

}  // namespace xrun::web
