#include "runner/sweep/plan.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/host.hpp"
#include "base/process.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launchers/settings.hpp"
#include "node/program.hpp"
#include "runner/driver/driver.hpp"
#include "runner/programs/hydra_input.hpp"
#include "runner/programs/lightning.hpp"
#include "runner/sweep/job_program.hpp"
#include "runner/sweep/job_settings.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using config::Value;

constexpr const char* no_gpu_notice =
    "this machine has no GPU, so each of trainer.gpus is a CPU rank (trainer.accelerator=auto)";

std::string new_sweep_name(std::chrono::system_clock::time_point now) {
  std::string name = format_time(Seconds(now.time_since_epoch()).count());
  std::ranges::replace(name, ' ', '_');
  std::ranges::replace(name, ':', '-');
  return name + "_" + random_hex(6);
}

}  // namespace

Plan::Plan(Task task, const config::Composition& first, bool multirun)
    : task_(std::move(task)),
      facts_{.multirun = multirun},
      cwd_(std::filesystem::current_path()),
      dir_{root_of(first) / new_sweep_name(facts_.now)},
      code_(CodeState::of(cwd_, dir_.path.parent_path())),
      recorded_code_{code_.commit, !code_.diff.empty()},
      launchers_({idle_loop_, dir_, nullptr, [this](const std::string& text) {
                    if (told_.insert(text).second) tell(text);
                  }}) {}

Plan::Plan(job::SweepDir dir, const job::SweepManifest& manifest, const job::JobSpec& first)
    : task_(Task::of(first.recipe)),
      facts_{.now = std::chrono::system_clock::time_point(
                 std::chrono::seconds(static_cast<std::int64_t>(manifest.created))),
             .multirun = true},
      cwd_(first.recipe.cwd),
      dir_(std::move(dir)),
      code_(CodeState::of(cwd_, dir_.path.parent_path())),
      recorded_code_(first.code),
      next_index_(manifest.jobs),
      told_{no_gpu_notice},
      launchers_({idle_loop_, dir_, nullptr, [](const std::string& /*told at submission*/) {}}) {}

void Plan::add(const config::Composition& composed, std::vector<std::string> swept) {
  launchers::Job job = make_job(composed, std::move(swept));
  if (skipped_.contains(job->fingerprint)) return;
  jobs_.push_back(std::move(job));
  ++next_index_;
}

launchers::Job Plan::extend(const config::Composition& composed, std::vector<std::string> swept) {
  launchers::Job job = make_job(composed, std::move(swept));
  write_atomically(dir_.spec(next_index_), job::serialize(*job));
  ++next_index_;
  return job;
}

void Plan::set_search(const job::SearchSettings& search, std::string blueprint) {
  search_ = search;
  blueprint_ = std::move(blueprint);
}

launchers::Job Plan::make_job(const config::Composition& composed, std::vector<std::string> swept) {
  const int index = next_index_;
  const config::Composition composition =
      task_.hydra ? as_script_sees_it(composed, task_.hydra, index) : composed;
  auto spec =
      std::make_shared<job::JobSpec>(job::JobSpec{.id = random_hex(12),
                                                  .sweep = dir_.name(),
                                                  .index = index,
                                                  .dir = dir_.job(index).path,
                                                  .xrun_version = std::string(job::xrun_version()),
                                                  .xrun = xrun_,
                                                  .overrides = composition.overrides,
                                                  .swept = std::move(swept),
                                                  .meeting = {.token_file = dir_.token()},
                                                  .code = recorded_code_});
  facts_.number = index;
  facts_.output_dir = spec->dir;

  settle_launch(*spec, composition);
  // The launcher may have moved the directory to where its nodes see it.
  facts_.output_dir = spec->dir;
  settle_program(*spec, task_, composition, facts_);
  spec->recipe = {task_.kind,  write_recipe_(composed), task_.command, cwd_,
                  task_.hydra, task_.on_restart};
  spec->fingerprint = fingerprint(*spec, composed);
  if (task_.is_app()) {
    spec->command.front() = config::escape_interpolations(spec->xrun);
    if (spec->restart) spec->restart->command.front() = spec->command.front();
  } else if (spec->xrun == dir_.programs() / "xrun" && task_.kind == "run") {
    if (!snapshot_) snapshot_.emplace(code_, dir_);
    run_from_snapshot(*spec, *snapshot_);
  }
  return spec;
}

void Plan::settle_launch(job::JobSpec& spec, const config::Composition& composition) {
  config::Resolver resolver(composition, facts_);
  Value settings = resolver.frozen_xrun();
  refuse_unknown_settings(settings);
  const std::string name = settings.at("launcher.name").text();
  const launchers::LauncherKind& kind = launchers::find_launcher(name);
  launchers::Launcher& launcher = launchers_[kind.name];
  const auto is_unset = [&](std::string_view key) {
    return settings.find(key) == nullptr || settings.at(key).is_null();
  };
  if (const auto trainer =
          task_.hydra ? LightningTrainer::find(composition.config, resolver) : std::nullopt)
    trainer->shape(*settings.edit_child("launcher"), launcher);
  const bool is_training = task_.kind == "train";
  if (is_unset("launcher.gpus_per_proc")) {
    settings.set("launcher.gpus_per_proc", is_training ? gpus_for_trainer(resolver.frozen_config())
                                           : launcher.is_local() ? Value("auto")
                                                                 : Value(0));
  }
  // Jobs side by side would otherwise each start a thread for every core.
  if (is_unset("launcher.cpus_per_proc") && facts_.multirun && launcher.is_local())
    settings.set("launcher.cpus_per_proc", 1);
  if (task_.is_app()) settle_for_app(settings, xrun_.filename(), launcher.shares_files());
  const bool freezes = is_unset("snapshot")
                           ? launcher.prefers_snapshot()
                           : launchers::flag_setting("xrun.snapshot", settings.at("snapshot"));
  if (freezes) spec.xrun = dir_.programs() / "xrun";

  spec.recipe.kind = task_.kind;
  launchers::apply_settings(settings.at("launcher"), kind, launcher, spec);
  refuse_stored_secrets(spec, composition, resolver);
  spec.hydra = task_.hydra;
  for (std::string* folder : {&spec.hydra.config_path, &spec.hydra.config_dir}) {
    if (folder->empty()) continue;
    // On other files, the tree is taken to lie where it does here, as seen from the program.
    const Path here = (cwd_ / *folder).lexically_normal();
    const bool is_portable = !launcher.shares_files() && is_within(here, cwd_);
    *folder = is_portable ? here.lexically_relative(cwd_) : here;
  }
  if (!launcher.shares_files()) return;
  spec.resources.workdir = (cwd_ / spec.resources.workdir / "").lexically_normal().parent_path();
  if (!is_training) return;
  if (!node::find_trainer()) throw Error(node::missing_trainer_advice());
  if (settings.at("launcher.gpus_per_proc") == Value("auto") && spec.resources.gpus_per_proc == 0 &&
      told_.insert(no_gpu_notice).second) {
    tell(no_gpu_notice);
  }
}

// Resolved at a fixed time and place, so that only what the user changes makes a difference.
std::string Plan::fingerprint(const job::JobSpec& spec, const config::Composition& composition) {
  config::Resolver timeless(composition, {.now = {}, .output_dir = "/job", .number = 0});
  std::string facts = fmt::format("{} {} {}", spec.resources.nodes, spec.resources.procs_per_node,
                                  config::to_yaml(timeless.frozen_config_where_possible()));
  for (const std::string& word : task_.command) facts += '\0' + timeless.frozen_text(word);
  if (task_.hydra.composes()) {  // then the config is not the whole of it
    facts += task_.hydra.config_name;
    for (const std::string& line : composition.overrides)
      facts += config::is_xrun_override(line) ? "" : '\0' + line;
  }
  for (const auto& [name, value] : spec.resources.env) facts += fmt::format("\n{}={}", name, value);

  std::vector<std::string> files{spec.command.front()};
  std::ranges::copy_if(spec.command, std::back_inserter(files),
                       [](const std::string& word) { return is_source_file(word); });
  const Path workdir = cwd_ / spec.resources.workdir;
  std::string& code = code_fingerprints_[{workdir, files}];
  if (code.empty()) code = code_.fingerprint(files, workdir);
  return digest(facts + workdir.lexically_relative(code_.root).string() + code);
}

bool Plan::is_started_by_hand() {
  return std::ranges::none_of(launchers_,
                              [](const auto& entry) { return entry.second->starts_jobs(); });
}

std::string Plan::describe() {
  std::string text;
  for (const auto& [name, launcher] : launchers_) {
    std::vector<launchers::Job> own;
    for (const launchers::Job& job : jobs_) {
      if (job->launcher == name) own.push_back(job);
    }
    text += launcher->describe(own);
  }
  return text;
}

Fd Plan::create(bool fail_fast) {
  std::error_code told_below;
  const Path root = dir_.path.parent_path();
  // The sweeps hold tokens, and the root often lies in a checkout.
  if (std::filesystem::create_directories(root, told_below))
    write_atomically(root / ".gitignore", "*\n");
  if (::mkdir(dir_.path.c_str(), 0777) != 0) {
    if (told_below) errno = told_below.value();
    throw_system_error(
        fmt::format("make a sweep's directory in {} (xrun.root or XRUN_ROOT names another place)",
                    dir_.path.parent_path().string()));
  }
  try {
    Fd lock = try_to_lock_sweep(dir_);
    if (!lock) throw_system_error("lock " + dir_.lock().string());
    std::filesystem::create_directory(dir_.specs());
    write_specs(dir_, jobs_);
    write_atomically(dir_.token(), random_hex(32) + '\n', 0600);
    if (!code_.diff.empty()) write_atomically(dir_.code_diff(), code_.diff);
    if (!blueprint_.empty()) write_atomically(dir_.blueprint(), blueprint_);
    if (snapshot_) snapshot_->take();
    const Path frozen_xrun = dir_.programs() / "xrun";
    const auto is_frozen = [&](const launchers::Job& job) { return job->xrun == frozen_xrun; };
    if (std::ranges::any_of(jobs_, is_frozen))
      freeze_programs(dir_, xrun_, jobs_.front()->uses_trainer());
    job::write_manifest(
        dir_,
        {Seconds(facts_.now.time_since_epoch()).count(), user_name(), host_name(), cwd_,
         own_command_line(), static_cast<int>(jobs_.size()), facts_.multirun, fail_fast, search_});
    return lock;
  } catch (...) {
    std::filesystem::remove_all(dir_.path, told_below);
    throw;
  }
}

}  // namespace xrun::runner
