#pragma once

#include "runner/programs/program.hpp"

// The settings of Hydra's launchers and sweepers in a user's tree. xrun does those plugins' work.
// It obeys each key, or refuses it by name with a UsageError. A launcher's hold for a single job
// too.
namespace xrun::runner {

// Adds what the tree's launcher asks for to the `xrun` node, where that does not say otherwise.
void translate_launcher(config::Composition& composition);
// submitit counts GPUs by the node and CPUs by its own tasks, so these wait for the job's shape.
void divide_among_ranks(JobContext& job);

// Adds what the tree's sweeper asks for to xrun's `sweeper` settings, where those do not say
// otherwise. Returns whether that sweeper is Optuna.
bool translate_sweeper(const config::Composition& composition, config::Value& sweeper);
// Adds Optuna's `search_space`, and gives ranges the meaning that they have there.
void apply_optunas_space(const config::Composition& composition, config::SearchSpace& space);

}  // namespace xrun::runner
