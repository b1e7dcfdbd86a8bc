#pragma once

#include <set>
#include <string>

#include "job/code/version.hpp"

namespace xrun::job {

// Takes a version of the user's code. It writes nothing before save().
class CodeCapture {
 public:
  // Asks git about the checkout that holds `directory`. Nothing under `runs` is code.
  CodeCapture(const Path& directory, const Path& runs);
  // Takes over a version that a sweep holds. Returns nothing if its files are not at hand.
  static std::optional<CodeCapture> of_stored(const SweepDir& sweep, const CodeVersion& version);
  // Takes a version whose files are not at hand, or that of a sweep of format 1: from that sweep's
  // snapshot, or else from the commit and its changes. Throws an Error if that cannot be done.
  static CodeCapture rebuilt(const SweepDir& sweep, const JobSpec& spec,
                             const std::optional<CodeVersion>& version);
  // Takes the same files and folders as they are now.
  static CodeCapture of_today(const SweepDir& sweep, const JobSpec& spec);

  // A version that was taken over gets no new file from these two.
  void add_checkout();
  void add_folder(const Path& folder, bool packages_only);
  // Returns null if the file cannot be frozen.
  const FrozenFile* add_file(const Path& file, FileKind kind, bool counts);
  // Has the version's `bin` hold xrun or an app, and the trainer if that is given.
  void add_programs(const Path& program, const Path& trainer);
  // Forgets the programs of a version that was taken over.
  void drop_programs();

  const CodeVersion& version() const { return version_; }
  const CodeManifest& manifest() const { return manifest_; }
  // Returns a digest of the commit, its changes and all that counts.
  const std::string& identity();
  // Returns what the user must know of a version that is less than it seems.
  std::vector<std::string> notices() const;

  // Stores the files, and makes the version the sweep's first or a later one. Returns the files
  // that are not yet safe from a power cut.
  std::vector<Path> save(const SweepDir& sweep, bool is_first);
  // Records the commit and its changes alone, for jobs whose files xrun does not see.
  std::vector<Path> save_commit(const SweepDir& sweep) const;

 private:
  explicit CodeCapture(Path runs) : runs_(std::move(runs)) {}

  void ask_git();
  void add_untracked_to_diff(const std::string& name);
  void add_copy(const Path& original, const Path& copy);
  void store_files(CodeStore& store);

  Path runs_;
  CodeVersion version_;
  CodeManifest manifest_;
  std::string diff_;  // against the commit, new source files included
  bool is_diff_private_ = false;
  std::optional<CodeManifest> earlier_;  // the last one of this checkout, once it has been read
  // The files whose content is elsewhere than at their own path.
  std::map<std::string, Path> copies_;
  std::shared_ptr<const void> scratch_;  // holds some of those
  std::set<Path> searched_;
  Path too_large_;  // a folder with more sources than are frozen
  bool is_taken_over_ = false;
  std::string identity_;
};

}  // namespace xrun::job
