#pragma once

#include "job/sweep.hpp"
#include "xrun/launchers/registry.hpp"

// What each launcher's folder gives to the registry, and what those folders share.
namespace xrun::launchers {

using Words = std::vector<std::string>;

template <typename Kind>
std::unique_ptr<Launcher> make_launcher(LauncherContext context) {
  return std::make_unique<Kind>(std::move(context));
}

// Packs jobs onto this machine's cores and GPUs, in their order.
LauncherKind local_launcher();
// Runs a sweep as Slurm job arrays. The jobs need no driver once Slurm has taken them.
LauncherKind slurm_launcher();
// Runs each job as an Indexed Job or a Kubeflow PyTorchJob, through kubectl.
LauncherKind kubernetes_launcher();
// Starts nothing: it prints the command to run on each machine, and follows the job's files.
LauncherKind manual_launcher();

// Each NAME for which PATH has a program xrun-launcher-NAME. It runs none of them.
Words external_launcher_names();
// Asks that program what it is; nothing if PATH has none. Throws a UsageError if it cannot be used.
std::optional<LauncherKind> external_launcher(const std::string& name);

// The word after `option` in a helper's command line, or "". Only xrun writes such lines.
std::string option_in(const Words& words, const std::string& option);
// The same for a number. Throws a UsageError if there is none.
int number_in(const Words& words, const std::string& option);
// The same for numbers between commas.
std::vector<int> numbers_in(const Words& words, const std::string& option);

}  // namespace xrun::launchers
