#pragma once

#include <functional>
#include <optional>
#include <string>

#include "results/sqlite.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::results {

struct Look {
  enum class Depth {
    news,   // at the jobs that are alive, or that the sweep's own files have news of
    all,    // also at those that had ended, which somebody may have run again by hand
    afresh  // trusts nothing that the index holds
  };

  Depth depth = Depth::news;
  std::optional<int> only;  // the one job that `all` is about
};

// Brings one sweep's rows up to date with its files, in one transaction. What cannot be read is
// passed to `report` and left out, and is tried again each time.
void ingest_sweep(sqlite::Connection& db, const job::SweepDir& dir, Look look,
                  const std::function<void(const std::string&)>& report);

}  // namespace xrun::results
