#include "runner/sweep/job_program.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "runner/programs/hydra_input.hpp"
#include "runner/programs/lightning.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {
namespace {

job::Restart program_of(const Task& task, const config::Composition& composition,
                        config::Resolver& resolver) {
  job::Restart program;
  for (const std::string& word : task.command)
    program.command.push_back(resolver.frozen_text(word));
  if (task.hydra) {
    program.config = to_yaml(resolver.frozen_config_where_possible());
    program.hydra_input = to_yaml(hydra_input(task.hydra, composition, resolver));
  } else {
    program.config = to_yaml(resolver.frozen_config());
  }
  return program;
}

job::Restart restart_of(const Task& task, const config::Composition& first,
                        config::Resolver& of_first, const config::JobFacts& facts) {
  config::Composition later = first;
  task.amend(later, task.on_restart);
  // A name that is made of the overrides must lead to the same place in every attempt.
  later.hydra.set("job.override_dirname", first.hydra.at("job.override_dirname"));
  config::Resolver of_later(later, facts);
  const bool keeps_trainer = !task.hydra || LightningTrainer::find(first.config, of_first) ==
                                                LightningTrainer::find(later.config, of_later);
  if (!keeps_trainer || of_first.frozen_xrun() != of_later.frozen_xrun()) {
    throw UsageError(
        "it would change the job's shape or xrun's settings, which hold for all attempts. Give it "
        "as a plain override.");
  }
  return program_of(task, later, of_later);
}

void move_into_snapshot(std::vector<std::string>& command, const Path& workdir,
                        Snapshot& snapshot) {
  std::error_code missing;
  for (std::string& word : command) {
    const Path file = (workdir / word).lexically_normal();
    // An interpreter finds its environment by its own place, so it stays where it is.
    const bool is_own_program = &word == &command.front() && contains(word, "/") &&
                                !file.filename().string().starts_with("python");
    if ((!is_own_program && !is_source_file(file)) ||
        !std::filesystem::is_regular_file(file, missing))
      continue;
    snapshot.include(file);
    if (word.starts_with('/'))
      word = config::escape_interpolations(snapshot.place_of(file).string());
  }
}

}  // namespace

void settle_program(job::JobSpec& spec, const Task& task, const config::Composition& composition,
                    const config::JobFacts& facts) {
  config::Resolver resolver(composition, facts);
  job::Restart first = program_of(task, composition, resolver);
  spec.config = std::move(first.config);
  spec.command = std::move(first.command);
  spec.hydra_input = std::move(first.hydra_input);
  if (task.on_restart.empty()) return;
  try {
    spec.restart = restart_of(task, composition, resolver, facts);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("--on-restart: {}", error.what()));
  }
}

void run_from_snapshot(job::JobSpec& spec, Snapshot& snapshot) {
  const Path workdir = spec.resources.workdir;
  snapshot.include(workdir);
  spec.resources.workdir = snapshot.place_of(workdir);
  move_into_snapshot(spec.command, workdir, snapshot);
  if (spec.restart) move_into_snapshot(spec.restart->command, workdir, snapshot);
  for (std::string* folder : {&spec.hydra.config_path, &spec.hydra.config_dir})
    *folder = snapshot.place_of(*folder);
}

}  // namespace xrun::runner
