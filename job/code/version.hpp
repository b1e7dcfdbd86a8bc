#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job/code/manifest.hpp"
#include "xrun/job/layout.hpp"
#include "xrun/job/spec.hpp"

// The versions of the user's code that a sweep holds, and which of them each job has run.
namespace xrun::job {

// In the place of a job's index, this stands for the trials that a search has yet to make.
inline constexpr int later_trials = -1;

struct CodeVersion {
  // Empty for the version that the sweep was submitted with. The names of a later version's files
  // in the sweep's directory end in it.
  std::string suffix;
  std::string commit;
  bool dirty = false;
  std::string problem;   // why git could not tell the two above
  std::string store;     // the path of its CodeStore
  std::string manifest;  // its digest there
  double taken = 0;
  std::vector<std::string> folders;  // others that were searched, such as editable installs
  std::string program;               // the original of the xrun or app in its `bin`
  std::string trainer;               // likewise
  // It was rebuilt from git, and stands for the version that the sweep was submitted with.
  bool is_rebuilt = false;

  // Returns nothing for a sweep of format 1.
  static std::optional<CodeVersion> read(const SweepDir& sweep, const std::string& suffix = "");
  // Returns the version that a job's next attempt will run.
  static std::optional<CodeVersion> of_job(const SweepDir& sweep, int index);
  void write(const SweepDir& sweep) const;
  // Makes it the version of a job's later attempts.
  void choose_for(const SweepDir& sweep, int index) const;

  // The store that is beside the sweep comes first, since a root may have been moved.
  CodeStore store_near(const SweepDir& sweep) const;
  std::optional<CodeManifest> read_manifest(const SweepDir& sweep) const;
};

// Deletes this user's frozen files that no sweep under the root uses.
void free_unused_code(const Path& root);

// What a job's attempts have run, as far as that is more than its spec says.
struct CodeRecord {
  std::optional<CodeVersion> version;  // of the last attempt, unless that is the sweep's first
  int since_attempt = 0;               // the first of the attempts that ran it
  bool is_unseen = false;              // rank 0 could not read the frozen code
  std::set<std::string> changed;       // files that were not frozen, and had changed
  // The other files that Python has read as modules or configs, each with its version_of().
  std::map<std::string, std::string> inputs;

  static CodeRecord read(const JobDir& dir);
  void append_to(const JobDir& dir, int attempt) const;
  // Returns what a reader of the job's results must know.
  std::vector<std::string> notices() const;
};

// Returns a word that changes with a file: its digest, or for a large or private file its size and
// time. If `like` is such a word, the result has the same form.
std::string version_of(const Path& file, const std::string& like = "");
// Returns such a word for a file or a folder, unless anything in it was written after a time.
std::optional<std::string> version_if_older(const Path& path, double time);

}  // namespace xrun::job
