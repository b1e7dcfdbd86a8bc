#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace xrun::job {

// These return 32 hex digits. A file that cannot be read has an empty digest.
std::string content_digest(std::string_view bytes);
std::string file_digest(const Path& file);

// What the file system says of a regular file.
struct FileStatus {
  std::uint64_t size = 0;
  std::int64_t modified = 0;  // in nanoseconds, like the next
  std::int64_t changed = 0;
  bool is_private = false;  // fewer people can read it than a new file

  static std::optional<FileStatus> of(const Path& file);
  // The same stamp means the same content. A file that is so new that another write might leave
  // its time as it is gets a stamp that matches none.
  std::string stamp() const;
  bool has_stamp(std::string_view stamp) const;
};

// One user's frozen files under one root of runs, each stored once under its digest. Nobody else
// can read them, since a checkout may hold private files.
class CodeStore {
 public:
  explicit CodeStore(Path path) : path_(std::move(path)) {}
  static CodeStore of_user(const Path& root);

  const Path& path() const { return path_; }
  Path file(const std::string& digest) const { return path_ / "files" / digest; }
  // Names the last manifest of a checkout, whose stamps spare the next one most of its reading.
  Path last_manifest(const Path& checkout) const;

  Path salt() const { return path_ / "salt"; }  // for a config::SecretHider

  // Makes the store. Nothing is freed while the result is held.
  Fd open_for_adding() const;
  // These return the digest.
  std::string add_text(std::string_view text);
  std::string add_file(const Path& original);
  // Returns the files added so far, which are not yet safe from a power cut.
  const std::vector<Path>& added() const { return added_; }
  // Gives a stored file another name, or else makes a copy.
  void link(const std::string& digest, const Path& name) const;

  // Deletes the files that are not in use, unless someone is adding files.
  void free_all_but(const std::function<std::set<std::string>()>& in_use) const;

 private:
  Path path_;
  std::vector<Path> added_;
};

}  // namespace xrun::job
