#include "cli/commands/commands.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "config/secrets/mask.hpp"
#include "runner/library/launch.hpp"
#include "xrun/launchers/registry.hpp"

namespace xrun::cli {
namespace {

// run_command_line() runs a launcher's helper itself, unless the line lacks the helper's markers.
int refuse_helper(Arguments& arguments) {
  if (!arguments.parse()) return exit_success;
  throw UsageError("only a launcher runs this command. Is its xrun of the same version?");
}

std::vector<Command> list_commands() {
  std::vector<Command> all{
      {"train", "Train with the built-in trainer", train_command},
      {"run", "Run any program", run_command},
      {"config", "Print what would be composed", config_command},
      {"ls", "List runs", ls_command},
      {"show", "Show a run or a sweep", show_command},
      {"logs", "Print a run's output", logs_command},
      {"ui", "Browse runs in a web page", ui_command},
      {"diff", "Compare two runs: config, metrics and code", diff_command},
      {"plot", "Draw a metric of some runs, here or as SVG", plot_command},
      {"metrics", "Print whole curves of some runs", metrics_command},
      {"tag", "Give runs tags and a note", tag_command},
      {"sql", "Ask the run database in SQL", sql_command},
      {"wait", "Follow a run or a sweep to its end", wait_command},
      {"cancel", "Stop a run or a sweep", cancel_command},
      {"resume", "Run the jobs that have not succeeded again, in their directories",
       resume_command},
      {"rerun", "Start a new run from a stored config", rerun_command},
      {"pull", "Copy a run's directory home from its cluster", pull_command},
      {"import", "Take in runs that Hydra or Lightning wrote", import_command},
      {"rm", "Delete runs or sweeps, or just their checkpoints", rm_command},
      {"reindex", "Rebuild the run database from the files", reindex_command},
      {"doctor", "Check this machine and a launcher, with a real all-reduce", doctor_command},
      {"node", "Run one machine's ranks of a job (launchers start this)", node_command},
      {"worker", "Run one rank of a job, under torchrun, srun or mpirun", worker_command},
      {"drive", "", drive_command},
      {"keep", "", keep_command},
      {"python", "", python_command},
      {job::all_reduce_word, "", all_reduce_command},
      {"init", "Write a starter conf/ folder", init_command},
      {"completion", "Print the completion script for bash or zsh", completion_command},
      {"complete", "", complete_command},
  };
  static const auto helpers = launchers::helper_commands();  // static, since it owns the names
  for (const auto& helper : helpers) all.push_back({helper.name, "", refuse_helper});
  return all;
}

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: xrun COMMAND [ARG...]\n\nCommands:\n");
  for (const Command& command : commands()) {
    if (!command.summary.empty()) fmt::print(stream, "  {:<12}{}\n", command.name, command.summary);
  }
  fmt::print(stream, "\n'xrun COMMAND --help' tells more.\n");
}

int dispatch(const std::vector<std::string>& words) {
  if (words.empty()) {
    print_usage(stderr);
    return exit_usage;
  }
  const std::string& name = words.front();
  if (name == runner::background_word) return dispatch({words.begin() + 1, words.end()});
  if (name == "help" && words.size() == 2) return dispatch({words[1], "--help"});
  if (name == "-h" || name == "--help" || name == "help") {
    print_usage(stdout);
    return exit_success;
  }
  if (name == "--version") {
    fmt::print("xrun {}\n", job::xrun_version());
    return exit_success;
  }
  if (name == runner::task_word || name == runner::call_word) {
    throw Error(
        "this job belongs to a program that is built on xrun's library, and plain xrun was started "
        "in its place. Is that program still there? On Kubernetes, launcher.xrun must name it.");
  }
  for (const launchers::HelperCommand& helper : launchers::helper_commands()) {
    if (helper.matches(words)) return helper.run(words);
  }
  std::vector<std::string> known;
  for (const Command& command : commands()) {
    if (command.name == name) {
      Arguments arguments("xrun " + name, std::string(command.summary),
                          {words.begin() + 1, words.end()});
      return command.run(arguments);
    }
    if (!command.summary.empty()) known.emplace_back(command.name);
  }
  throw UsageError(fmt::format("there is no command '{}'.{} See 'xrun --help'.", name,
                               did_you_mean(name, known)));
}

}  // namespace

std::span<const Command> commands() {
  static const std::vector<Command> all = list_commands();
  return all;
}

int run_command_line(const std::vector<std::string>& words) {
  return reporting_errors([&] { return dispatch(words); });
}

int reporting_errors(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "xrun: error: %s\n", config::Mask().apply(error.what()).c_str());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? exit_usage : exit_failure;
  }
}

}  // namespace xrun::cli
