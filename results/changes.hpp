#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "results/sqlite.hpp"
#include "xrun/job/layout.hpp"

// Which sweeps have news for the index. Every command asks, so no sweep's file is opened.
namespace xrun::results {

// Changes when a sweep's driver, a user's label or a copy into its directory has news.
struct Stamp {
  std::array<std::int64_t, 2> folder_changed{};
  std::int64_t events_size = 0;  // -1 if there is no such file
  std::int64_t labels_size = 0;

  sqlite::Blob blob() const { return {{reinterpret_cast<const char*>(this), sizeof *this}}; }
  bool operator==(const Stamp&) const = default;
};

Stamp stamp_of(const job::SweepDir& dir);
// Returns when the directory has another stamp than any that it has had, which takes up to a tick
// of the file system's clock.
void renew_stamp(const job::SweepDir& dir);

// Also one that this user may not read, or that has lost its sweep.json, but none in the making.
bool may_be_a_sweep(const job::SweepDir& dir);

// The sweeps that may differ from their rows, or else all of them, with those that are gone. They
// are sorted, so that a new index has the oldest first.
std::vector<job::SweepDir> changed_sweeps(sqlite::Connection& db, const Path& root, bool all);

}  // namespace xrun::results
