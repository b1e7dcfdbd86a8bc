#pragma once

#include <set>
#include <string>
#include <vector>

#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

// The user's code: what a sweep records of it, and the copy that its jobs run.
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

// A frozen copy of the user's code in a sweep's directory. Code is copied. Everything else (data,
// ignored folders, and what lies up to two levels above) is a link to the original, so relative
// paths lead where they did.
class Snapshot {
 public:
  Snapshot(const CodeState& code, job::SweepDir sweep);

  // Has this file copied, or this folder made, whatever it is, and returns its place_of().
  Path include(const Path& original);
  // Points an attempt that starts in `workdir` at the snapshot, and includes the files it names.
  void redirect(job::Invocation& attempt, const Path& workdir);
  // Makes the copy, if any job runs from it.
  void take();

 private:
  // Returns where a path will be in the snapshot, or the path itself if it lies outside the code.
  Path place_of(const Path& original) const;
  void include_sources(const Path& folder, std::size_t& budget);
  void mirror(const Path& folder) const;

  Path root_;
  bool is_checkout_;
  bool is_used_ = false;
  job::SweepDir sweep_;
  Path top_;                 // the highest folder that is mirrored
  std::set<Path> included_;  // with the folders that lead to them
};

// Copies xrun, or an app, and the trainer into a sweep's directory, so that a rebuild changes no
// job.
void freeze_programs(const job::SweepDir& sweep, const Path& xrun, bool with_trainer);

}  // namespace xrun::runner
