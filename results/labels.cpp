#include "results/labels.hpp"

#include <fcntl.h>

#include <chrono>
#include <span>
#include <thread>

#include "base/files.hpp"
#include "job/json.hpp"
#include "results/changes.hpp"

namespace xrun::results {

XRUN_JSON_FIELDS(LabelChange, jobs, add, drop, note, removed, name)

std::vector<Labels> read_labels(const job::SweepDir& dir, int jobs) {
  std::vector<Labels> all(jobs);
  job::read_events(dir.labels(), 0, [&](const std::string& name, const job::Json& event) {
    if (name != "labels") return;
    const auto change = event.get<LabelChange>();
    for (Labels& labels : change.name ? std::span(all) : std::span<Labels>()) {
      labels.sweep_name = *change.name;
      ++labels.changes;
    }
    for (const int index : change.jobs) {
      if (index < 0 || index >= jobs) continue;
      Labels& labels = all[index];
      labels.tags.insert(change.add.begin(), change.add.end());
      for (const std::string& tag : change.drop) labels.tags.erase(tag);
      if (change.note) labels.note = *change.note;
      labels.is_removed = labels.is_removed || change.removed;
      ++labels.changes;
    }
  });
  return all;
}

std::string read_name(const job::SweepDir& dir) { return read_labels(dir, 1).front().sweep_name; }

void change_labels(const job::SweepDir& dir, const LabelChange& change) {
  // O_APPEND alone does not keep two writers apart on NFS.
  const Fd lock = open_file(dir.labels(), O_RDWR | O_CREAT);
  while (!try_lock(lock, Lock::exclusive)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  // Readers look for the file only in a directory that has changed.
  if (size_of(dir.labels()) == 0) renew_stamp(dir);
  AppendFile file(dir.labels());
  file.append(job::event_line("labels", change));
  file.sync();
}

}  // namespace xrun::results
