#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/config_options.hpp"
#include "cli/doctor/trial_job.hpp"
#include "config/settings.hpp"
#include "runner/programs/hydra_script.hpp"

namespace xrun::cli {
namespace {

// The tree gives a site's own launchers. The user's primary config plays no part.
config::Composition compose_settings(const ConfigOptions& options) {
  for (const config::Override& override : config::parse_overrides(options.overrides)) {
    const bool is_setting =
        config::is_xrun_override(override.line) || config::short_form(override) == "launcher";
    if (is_setting && !override.sweep) continue;
    throw UsageError(
        fmt::format("'xrun doctor' takes single values of xrun's own settings, such as "
                    "launcher=slurm or launcher.procs_per_node=4, and not '{}'.",
                    override.line));
  }
  config::Tree tree = options.tree({.name = runner::no_config_name});
  tree.optional = true;
  return config::Composer(tree).compose(options.overrides);
}

doctor::TrialOptions parse_trial_options(const std::string& backend, const std::string& timeout) {
  const std::vector<std::string> backends{"auto", "shm", "gloo", "nccl", "tcp"};
  if (std::ranges::count(backends, backend) == 0) {
    throw UsageError(
        fmt::format("--backend takes auto, shm, gloo, nccl or tcp, not '{}'.", backend));
  }
  const auto limit = parse_duration(timeout);
  if (!limit || *limit <= Seconds(0)) {
    throw UsageError(
        fmt::format("--timeout takes a duration such as 90, 10m or 2h, not '{}'.", timeout));
  }
  return {.backend = backend, .timeout = *limit};
}

}  // namespace

int doctor_command(Arguments& arguments) {
  using namespace doctor;
  ConfigOptions config;
  std::string backend = "auto";
  std::string timeout = "5m";
  arguments.option("OVERRIDE", config.overrides, "Such as launcher=slurm launcher.nodes=2");
  arguments.option("-cp,--config-path", config.config_path,
                   "The tree with a site's own launchers (default: ./conf)");
  arguments.option("--backend", backend, "auto, the trainer's shm, gloo or nccl, or xrun's tcp");
  arguments.option("--timeout", timeout, "How long the job may wait and run (default: 5m)");
  arguments.flag("--json", config.json, "Print one JSON object");
  if (!arguments.parse()) return exit_success;

  TrialOptions options = parse_trial_options(backend, timeout);
  const config::Composition settings = compose_settings(config);
  const config::Value launcher = config::Resolver(settings, {}).frozen_xrun().at("launcher");
  const std::string name = launcher.at("name").text();
  const launchers::LauncherKind& chosen = launchers::find_launcher(name);
  EventLoop idle_loop;
  const auto traits = chosen.make({idle_loop, {}, nullptr, tell});
  options.is_local = traits->is_local();
  options.shares_files = traits->shares_files();  // other nodes have a trainer of their own

  const Finding gpus = probe_gpus();
  const int visible = static_cast<int>(gpus.facts.at("visible").as_int());
  const bool needs_trainer = backend != "auto" && backend != "tcp" && options.shares_files;
  const Finding trainer = probe_trainer(visible, needs_trainer);
  const config::Value* cuda_devices = trainer.facts.child("cuda_devices");
  if (cuda_devices == nullptr && backend == "auto" && options.shares_files) options.backend = "tcp";
  if (cuda_devices != nullptr && backend != "tcp" && backend != "shm")
    options.local_gpus = std::min(visible, static_cast<int>(cuda_devices->as_int()));
  const Finding runs = probe_root(runner::root_of(settings));
  std::optional<TrialJob> trial;  // refuses bad settings before anything is printed
  if (!runs.has_failed()) trial.emplace(settings, options);

  std::vector<Finding> findings;
  const auto show = [&](const Finding& finding) {
    if (!config.json) write_result(render(finding, Screen::of(stdout)));
    return findings.emplace_back(finding).has_failed();
  };
  for (const Finding& finding : {probe_xrun(), gpus, trainer}) show(finding);
  std::string broken_scheduler;
  for (const launchers::LauncherKind& kind : launchers::builtin_launchers()) {
    if (kind.probe == nullptr) continue;
    if (show(kind.probe(launcher, &kind == &chosen))) broken_scheduler = findings.back().title;
  }
  show(runs);
  if (!trial) {
    show(TrialJob::skipped("it needs the folder of runs"));
  } else if (!broken_scheduler.empty()) {
    show(TrialJob::skipped("it needs " + broken_scheduler));
  } else if (needs_trainer && trainer.has_failed()) {
    show(TrialJob::skipped(fmt::format("--backend {} needs the trainer", backend)));
  } else {
    show(trial->run());
  }
  if (config.json) write_result(render_json(findings));
  if (trial && trial->was_interrupted()) return exit_interrupted;
  return std::ranges::any_of(findings, &Finding::has_failed) ? exit_failure : exit_success;
}

}  // namespace xrun::cli
