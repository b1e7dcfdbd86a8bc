#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "job/code/store.hpp"

namespace xrun::job {

// The letters are those of a manifest's lines.
enum class FileKind : char {
  code = 'c',
  config = 'y',
  data = 'd',     // any other small file that git tracks or a job names
  program = 'p',  // an executable
};

// Tells code and configs by their names.
FileKind kind_of(const Path& file);

// Such a file is not frozen. A resumed job needs today's credentials, and not those of its first
// day.
bool holds_credentials(const Path& file);

struct FrozenFile {
  FileKind kind = FileKind::code;
  // Whether a change to it makes a new version of the code. Configs that git does not track do
  // not, since programs have written most of them.
  bool counts = true;
  std::string digest;
  std::string stamp;  // of the original

  // Whether the original still has this content.
  bool matches(const Path& original) const;
};

// Lists the files of one version of the code. The bridge in python/ reads its text too.
struct CodeManifest {
  Path root;                                // the checkout, or else the working directory
  std::map<std::string, FrozenFile> files;  // by absolute path, with no link among its folders

  // Returns nothing if the file is missing, damaged or another user's.
  static std::optional<CodeManifest> read(const CodeStore& store, const std::string& digest);
  std::string text() const;
  // Returns a digest of the names and contents that count.
  std::string content() const;
  bool has_same_files(const CodeManifest& other) const;
  const FrozenFile* find(const Path& file) const;
  // Returns a path from the root, if it lies below it.
  std::string name_of(const std::string& file) const;
};

// Returns the name that a manifest has, or would have, for a path. A link to a file is frozen under
// its own name, since it may later lead elsewhere.
Path name_in(const CodeManifest& manifest, const Path& path);

}  // namespace xrun::job
