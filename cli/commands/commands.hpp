#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/exit_codes.hpp"
#include "cli/arguments.hpp"

namespace xrun::runner {
struct Task;
}

namespace xrun::cli {

// Runs the command that the first word names, and returns the exit status.
int run_command_line(const std::vector<std::string>& words);

// Returns what `body` does or, if that throws, prints the error and returns the status for it.
int reporting_errors(const std::function<int()>& body);

struct Command {
  std::string_view name;
  std::string_view summary;  // empty for a command that only xrun itself calls
  int (*run)(Arguments&);    // returns the exit status
};

std::span<const Command> commands();

// Carries out the command for a task whose program is fixed: it parses, composes, submits and
// follows.
int submit_task(Arguments& arguments, const runner::Task& task);

int train_command(Arguments& arguments);
int run_command(Arguments& arguments);
int rerun_command(Arguments& arguments);
int ls_command(Arguments& arguments);
int show_command(Arguments& arguments);
int logs_command(Arguments& arguments);
int ui_command(Arguments& arguments);
int diff_command(Arguments& arguments);
int plot_command(Arguments& arguments);
int metrics_command(Arguments& arguments);
int python_command(Arguments& arguments);
int tag_command(Arguments& arguments);
int sql_command(Arguments& arguments);
int import_command(Arguments& arguments);
int rm_command(Arguments& arguments);
int wait_command(Arguments& arguments);
int cancel_command(Arguments& arguments);
int resume_command(Arguments& arguments);
int pull_command(Arguments& arguments);
int reindex_command(Arguments& arguments);
int doctor_command(Arguments& arguments);
int all_reduce_command(Arguments& arguments);
int drive_command(Arguments& arguments);
int node_command(Arguments& arguments);
int worker_command(Arguments& arguments);
int keep_command(Arguments& arguments);
int config_command(Arguments& arguments);
int init_command(Arguments& arguments);
int completion_command(Arguments& arguments);
int complete_command(Arguments& arguments);

}  // namespace xrun::cli
