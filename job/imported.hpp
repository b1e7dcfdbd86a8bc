#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "xrun/job/layout.hpp"

// Runs that `xrun import` has taken in. Their files stay in the folder that another tool wrote, and
// xrun only ever reads that folder.
namespace xrun::job {

// Stands in the place of a launcher's name in the spec of such a run.
inline constexpr std::string_view imported_launcher = "imported";

// The folder of one run that Hydra or Lightning wrote.
struct ForeignRun {
  enum class Tool { hydra, lightning };

  Tool tool = Tool::hydra;
  Path folder;
  Path settings;  // the folder that holds its config: `.hydra`, or else `folder` itself

  // Returns nothing for any other folder, and for a job's own.
  static std::optional<ForeignRun> at(const Path& folder);
  // Returns a digest of the files that hold its config.
  std::string signature() const;
  // Returns when its config was written, in seconds since 1970.
  std::int64_t written() const;
};

// Where an imported run's files are.
struct Origin {
  Path folder;
  // These two are the ForeignRun's. They tell whether a folder still holds this run.
  std::string signature;
  std::int64_t written = 0;
  std::string problem;  // why its config is unknown, if it is

  // Returns nothing for a job that was not imported.
  static std::optional<Origin> read(const SweepDir& sweep, int index);
  void write(const SweepDir& sweep, int index) const;
  // Returns false if the folder is gone, or holds another run by now.
  bool is_intact() const;
};

bool is_imported(const SweepDir& sweep);
// Throws a UsageError if the sweep was imported. `command` is the one that cannot work on it.
void refuse_if_imported(const SweepDir& sweep, std::string_view command);

}  // namespace xrun::job
