#pragma once

#include <string>
#include <vector>

#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// The state of the user's code at submission.
struct CodeState {
  job::Path root;  // the git checkout that holds the working directory, or else that directory
  bool is_checkout = false;
  std::string commit;
  std::string diff;  // against the commit, new source files included

  // Files under `runs` do not count as code.
  static CodeState of(const job::Path& directory, const job::Path& runs);
  // Changes with the checkout, with the program, and with the scripts that the command names.
  std::string fingerprint(const std::vector<std::string>& command,
                          const job::Path& directory) const;
};

// Whether a file's name says that it is source code or a config.
bool is_source_file(const job::Path& file);

// The files of a checkout, relative to its root: those that git tracks, or the others that it does
// not ignore.
std::vector<job::Path> tracked_files(const job::Path& root);
std::vector<job::Path> untracked_files(const job::Path& root, const job::Path& runs);

// Whether `path` is `folder` or lies below it, by their names alone.
bool is_within(const job::Path& path, const job::Path& folder);

}  // namespace xrun::runner
