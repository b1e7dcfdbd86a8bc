#pragma once

#include "launchers/builtin.hpp"

// The commands of xrun that run inside an allocation.
namespace xrun::launchers::slurm {

// `xrun slurm-job --sweep DIR --array NAME --job INDEX` is what a batch script becomes. It runs the
// job's step, requeues the job if that is interrupted, and writes down how it ended. It returns the
// status that Slurm is to record. SIGUSR1 stops the workers and requeues, SIGUSR2 stops them and
// cancels, and SIGQUIT kills them and cancels.
int run_batch(const Words& words);

// `xrun slurm-node --spec FILE [--endpoint HOST] [--copy]` is the step's task, which runs a node's
// supervisor. With --copy, the spec's folder holds copies for this node, and is removed at the end.
int run_step_task(const Words& words);

// Returns the srun command of that step. If some node cannot see the spec or xrun, this first sends
// copies of them and the token to all nodes. Closing srun's input stops the job, and a line that is
// written before that says why.
Words prepare_step(const job::JobSpec& spec, const Path& spec_file);

}  // namespace xrun::launchers::slurm
