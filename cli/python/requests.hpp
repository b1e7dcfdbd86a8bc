#pragma once

#include "cli/commands/run_options.hpp"
#include "xrun/config/value.hpp"

// What the Python module asks of `xrun python ACTION`. Each request is YAML on standard input.
// python/xrun/ is the only caller, and always comes with this program, so neither form is public.
namespace xrun::cli {

// Prints a JSON list of columns, each with its `name`, its `kind` and its `values`.
void answer_runs(const config::Value& request, RunOptions& options);
// Prints stretches of curves. Each is a line of JSON, [RUN, KEY, COUNT], and then that many pairs
// of an int64 and a double.
void answer_metrics(const config::Value& request, RunOptions& options);
// Runs a function's job, copies rank 0's output to standard output, and sends how the job ended
// back over the socket. The caller closes that to have the job cancelled.
void answer_launch(const config::Value& request, int socket);

}  // namespace xrun::cli
