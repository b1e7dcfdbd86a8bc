#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "job/code/version.hpp"
#include "node/bridge.hpp"
#include "node/nested_scripts.hpp"
#include "node/program.hpp"

namespace xrun::node {

// Gives one rank of one attempt its version of the user's code. Rank 0 also records what ran.
class AttemptCode {
 public:
  AttemptCode(const job::JobSpec& spec, const Placement& placement, bool is_recorded = true);

  // Points the program at the frozen files.
  void redirect(ProcessOptions& program);
  // Is called when the program has ended.
  void record_changes(const BridgeNotes& notes);

 private:
  void follow_live_files();
  void enter_snapshot(ProcessOptions& program);
  void redirect_named_files(ProcessOptions& program);
  void redirect_word(ProcessOptions& program, std::size_t place, bool follows_shell);
  Path frozen_file_at(const Path& path) const;
  std::string text_of(const Path& file, std::size_t most = 4 << 20) const;
  void source_frozen_script(std::vector<std::string>& argv, std::size_t place, const Path& file,
                            std::vector<std::string> shell);
  std::optional<Path> frozen_name(const Path& file);
  Path in_snapshot(const Path& original) const;
  void take_notes(const BridgeNotes& notes);
  void note_import(const Path& file);
  void record() const;

  const job::JobSpec& spec_;
  const Placement& placement_;
  job::SweepDir sweep_;
  job::CodeVersion version_;
  std::optional<job::CodeManifest> manifest_;  // unless the node cannot see it
  std::int64_t started_ = 0;                   // by the clock of file times, in nanoseconds
  std::set<std::string> served_;               // files that the program got as they were frozen
  std::optional<NestedScripts> nested_;
  job::CodeRecord record_;
};

}  // namespace xrun::node
