#include "job/parent.hpp"

#include <fmt/format.h>

#include "job/checkpoints.hpp"

namespace xrun::job {

ParentWatch::State ParentWatch::state_of(const ParentLink& parent) {
  const SweepDir sweep = sweep_of(parent);
  if (std::error_code error; !exists(sweep.manifest(), error) && !error)
    return {interrupted(Status::lost, "its sweep has been removed")};
  SweepState& records = records_.try_emplace(parent.sweep, sweep, 0).first->second;
  records.grow_to(parent.index + 1);
  records.refresh();
  const DriverRecord& record = records[parent.index];
  Outcome outcome = current_state(record, read_history(sweep.readable(parent.index)));
  // The driver of a search may still fail a trial whose program has ended well.
  if (has_ended(outcome.status) && !record.outcome && read_manifest(sweep).search &&
      is_locked(sweep.lock()))
    outcome = {.status = Status::running};
  return {std::move(outcome), record.handle};
}

Outcome cancelled_for(const ParentLink& parent, const Outcome& of_parent) {
  const std::string end = !has_ended(of_parent.status) ? "has not succeeded"
                          : of_parent.status == Status::failed
                              ? "failed"
                              : fmt::format("was {}", status_name(of_parent.status));
  const std::string cause = of_parent.failure ? ": " + of_parent.failure->reason : "";
  return interrupted(Status::cancelled,
                     fmt::format("its parent {} ({}) {}{}", parent.id, parent.name(), end, cause));
}

std::optional<Path> chosen_checkpoint(const ParentLink& parent, const JobDir& child) {
  const std::string path = parent.checkpoint.empty()
                               ? read_file(child.parent_checkpoint()).value_or("")
                               : parent.checkpoint;
  return path.empty() ? std::nullopt : std::optional<Path>(path);
}

Path choose_checkpoint(const ParentLink& parent, const JobDir& child, int rank) {
  if (auto chosen = chosen_checkpoint(parent, child)) return *chosen;
  Path best = checkpoint_of_parent({parent.dir}, parent.name());
  if (rank == 0) write_atomically(child.parent_checkpoint(), best.native());
  return best;
}

}  // namespace xrun::job
