#pragma once

#include <string>
#include <vector>

#include "xrun/types.hpp"

namespace xrun::runner {

// The state of the user's code at submission.
struct CodeState {
  Path root;  // the git checkout that holds the working directory, or else that directory
  bool is_checkout = false;
  std::string commit;
  std::string diff;  // against the commit, new source files included

  // Files under `runs` do not count as code.
  static CodeState of(const Path& directory, const Path& runs);
  // The result changes with the checkout, with the program, and with the scripts that the command
  // names.
  std::string fingerprint(const std::vector<std::string>& command, const Path& directory) const;
};

// Whether a file's name says that it is source code or a config.
bool is_source_file(const Path& file);

// These return files of a checkout, relative to its root: those that git tracks, or the others that
// it does not ignore.
std::vector<Path> tracked_files(const Path& root);
std::vector<Path> untracked_files(const Path& root, const Path& runs);

// Whether `path` is `folder` or lies below it, by their names alone.
bool is_within(const Path& path, const Path& folder);

}  // namespace xrun::runner
