#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/sweep.hpp"
#include "results/config_cache.hpp"
#include "results/labels.hpp"

namespace xrun::results {

// How far a run's files had been read when its row was written.
struct ReadState {
  int revision = 0;         // how many of its sweep's events and labels were about it
  bool is_settled = false;  // its driver has seen it end, and its own files agree
  std::string stamp;        // changes whenever the row does, except for its metrics
  std::string cursor;       // where its metrics were read up to
};

struct RunRow {
  Run run;
  ReadState state;
};

// What a job's files say now.
struct RunUpdate {
  int index = 0;
  std::optional<RunRow> row;        // unset if the run cannot be read
  std::optional<RunValues> values;  // unset if the row has not changed
  std::string notice;               // for the user
};

// Reads the runs of one sweep from its files. It knows nothing of the database.
class SweepReader {
 public:
  SweepReader(job::SweepDir dir, job::SweepManifest manifest, ConfigCache& configs);

  int revision(int index) const { return revisions_[index]; }
  bool is_removed(int index) const { return labels_[index].is_removed; }
  // Says whether a driver has seen the job end.
  bool is_finished(int index) const { return records_[index].outcome.has_value(); }
  // Brings the update's row up to date, or makes one if it has none. Any thread may call.
  void read(RunUpdate& update) const;

 private:
  void read_files(RunUpdate& update) const;
  job::Outcome state_without_driver(const job::Outcome& state, const job::History& history,
                                    RunUpdate& update) const;

  job::SweepDir dir_;
  job::SweepManifest manifest_;
  ConfigCache& configs_;
  job::SweepState records_;
  std::vector<Labels> labels_;
  std::vector<int> revisions_;
  bool is_abandoned_;  // it has no driver, and this user cannot write to it
};

}  // namespace xrun::results
