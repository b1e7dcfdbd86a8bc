#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "results/index_file.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

// Says which jobs of a sweep are read again.
struct Rescan {
  enum class Depth {
    labels,   // as `changed`, by a command that has itself just changed labels or removed jobs
    changed,  // those that are alive, or that the sweep's own files report a change of
    all,      // also those that had ended, which somebody may have run again by hand
    scratch   // all, without trusting anything that the index holds
  };

  Depth depth = Depth::changed;
  std::optional<int> only;  // limits `all` to one job
};

// Brings the rows of these sweeps up to date with their files. Other commands see all of a sweep's
// changes or none. What cannot be read is passed to `report`, left out, and tried again next time.
void ingest_sweeps(SQLite::Database& db, std::span<const job::SweepDir> dirs, Rescan rescan,
                   const std::function<void(const std::string&)>& report);

}  // namespace xrun::results
