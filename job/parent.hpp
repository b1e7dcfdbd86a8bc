#pragma once

#include <map>
#include <optional>
#include <string>

#include "job/sweep.hpp"
#include "xrun/job/spec.hpp"

// What a follow-up job learns of its parent from that run's files.
namespace xrun::job {

// A spec has this in the place of ${from:checkpoint} until the file is known.
inline constexpr const char* parent_checkpoint_fact = "parent_checkpoint";
inline constexpr const char* parent_checkpoint_text = "${xrun:parent_checkpoint}";

// Reads the states of the parents under one root. It only reads, and asks no scheduler.
class ParentWatch {
 public:
  struct State {
    Outcome outcome;     // its status may be `queued` or `running`
    std::string handle;  // its launcher's name for it, once it has one
  };

  explicit ParentWatch(Path root) : root_(std::move(root)) {}

  // A parent that is gone counts as lost. Throws an Error if its files cannot be read.
  State state_of(const ParentLink& parent);
  SweepDir sweep_of(const ParentLink& parent) const { return {root_ / parent.sweep}; }

 private:
  Path root_;
  std::map<std::string, SweepState> records_;  // by sweep
};

// Whether the job may start only after its parent has succeeded. One that has started before is
// past that.
inline bool needs_parent(const JobSpec& spec, std::size_t attempts) {
  return spec.parent && spec.parent->must_succeed && attempts == 0;
}

// Returns the outcome of a job that does not start, since its parent has not succeeded.
Outcome cancelled_for(const ParentLink& parent, const Outcome& of_parent);

// Returns the parent's checkpoint that a job was given, or nothing if none has been chosen yet.
std::optional<Path> chosen_checkpoint(const ParentLink& parent, const JobDir& child);

// Returns the checkpoint for a rank of a job that asks for one. Rank 0 records the first attempt's
// choice, which holds for the later ones. Throws an Error if there is none.
Path choose_checkpoint(const ParentLink& parent, const JobDir& child, int rank);

}  // namespace xrun::job
