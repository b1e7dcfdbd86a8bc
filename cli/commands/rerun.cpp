// `xrun rerun`: new jobs from the stored configs and code of runs.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/run_options.hpp"
#include "cli/commands/submission.hpp"
#include "job/parent.hpp"
#include "job/secrets.hpp"
#include "runner/follow_ups/parent.hpp"
#include "runner/follow_ups/stored_job.hpp"
#include "runner/search/blueprint.hpp"
#include "runner/search/settings.hpp"

namespace xrun::cli {
namespace {

struct RerunOptions {
  SubmitOptions submit;
  std::vector<std::string> overrides;
  bool multirun = false;
  runner::CodeChoice code = runner::CodeChoice::own;
};

// Only the command line can ask for a search. The sweeper of the run's tree has had its turn.
std::optional<job::SearchSettings> search_asked_for(config::Composition sample, bool multirun,
                                                    const job::JobSpec& spec) {
  sample.hydra.put("sweeper", config::Value(config::Value::Map{{"_target_", "BasicSweeper"}}));
  return runner::search_settings(sample, multirun, spec.program_resolves_config);
}

std::vector<std::string> still_swept(std::vector<std::string> swept,
                                     const config::SearchSpace& space) {
  std::erase_if(swept, [&](const std::string& line) {
    return std::ranges::count(space.overrides, config::parse_override(line).target(),
                              &config::Override::target) > 0;
  });
  return swept;
}

// Plans one sweep from runs that may differ in their command, their code and their folder.
class Rerun {
 public:
  Rerun(const RerunOptions& options, Path root, std::size_t runs)
      : options_(options), root_(std::move(root)), runs_(runs) {}

  void add(const results::Run& run) {
    const job::SweepDir sweep{root_ / run.sweep};
    const job::JobSpec spec = job::read_spec(sweep.spec(run.index));
    const job::SweepSecrets secrets = job::SweepSecrets::read(sweep.secrets());
    secrets.export_values();
    const runner::CodeChoice choice = enter_folder_of(spec);
    runner::StoredTree& tree =
        trees_.try_emplace(sweep.tree(spec.recipe.tree), sweep, spec, options_.code).first->second;
    runner::StoredJob stored(sweep, spec, tree);
    if (!options_.multirun) stored.compose(options_.overrides);  // which refuses a sweep
    space_ = {options_.multirun};
    for (const config::Override& override : config::parse_overrides(options_.overrides))
      space_.overrides.push_back(tree.without_glob(override));
    const config::Composition sample = stored.compose(runner::sample_overrides(space_));
    search_ = search_asked_for(sample, options_.multirun, spec);
    check_product(runs_, space_, search_);

    runner::Plan& plan = plan_with_code_of(sweep, spec, choice, stored.task(), sample);
    plan.secrets().restore(secrets.values);
    plan.set_tree(tree.text());
    plan.pin(runner::numbers_among_pins(job::read_history({run.dir})));
    std::optional<runner::Parent> parent = settle_parent(run, spec, stored, sample);
    plan.set_task(parent ? parent->bind(stored.task()) : stored.task(), sample);
    const auto compose = [&](config::Composer& /*unused*/, const std::vector<std::string>& lines) {
      const config::Composition composition = stored.compose(lines);
      return parent ? parent->bind(composition, *stored.task().program) : composition;
    };
    runner::TaskComposer composer(runner::composing_with(compose), tree.tree());
    if (search_ && search_->sweeper != job::Sweeper::grid) {
      plan_search(plan, *search_, space_, composer, options_.submit);
    } else {
      plan_grid(plan, config::Sweep(space_), composer,
                runs_ > 1 ? still_swept(spec.swept, space_) : std::vector<std::string>());
    }
  }

  int submit() { return carry_out(plan_.value(), search_, space_, options_.submit); }

 private:
  // Returns which code the run can have there.
  runner::CodeChoice enter_folder_of(const job::JobSpec& spec) {
    if (::chdir(spec.recipe.cwd.c_str()) == 0) return options_.code;
    tell_once(
        fmt::format("{} is gone, so the run starts from the working directory", spec.recipe.cwd));
    std::filesystem::current_path(start_);
    return runner::CodeChoice::current;
  }

  runner::Plan& plan_with_code_of(const job::SweepDir& sweep, const job::JobSpec& spec,
                                  runner::CodeChoice choice, const runner::Task& task,
                                  const config::Composition& sample) {
    const auto ran = job::CodeRecord::read(sweep.job(spec.index)).version;
    const std::string own = fmt::format("{} {} {}", sweep.name(), ran ? ran->suffix : "",
                                        static_cast<int>(spec.code.mode));
    const bool is_own = choice == runner::CodeChoice::own;
    const auto [entry, is_new] =
        codes_.try_emplace(is_own ? own : std::filesystem::current_path().string());
    if (is_new) {
      job::CodeCapture code =
          runner::code_for_rerun(sweep, spec, choice, std::bind_front(&Rerun::tell_once, this));
      if (plan_) {
        entry->second = plan_->add_code(std::move(code));
      } else {
        plan_.emplace(task, sample, options_.multirun || runs_ > 1, std::move(code));
      }
    }
    plan_->use_code(entry->second);
    return *plan_;
  }

  // Returns what answers `${from:...}`, if the new jobs have any. A follow-up that is only repeated
  // keeps its parent, so that it works on the same checkpoint.
  std::optional<runner::Parent> settle_parent(const results::Run& run, const job::JobSpec& spec,
                                              runner::StoredJob& stored,
                                              const config::Composition& sample) {
    const bool takes_from_run =
        runner::mentions_parent(sample) || contains(join(options_.overrides, " "), "${from:");
    std::optional<job::ParentLink> earlier = spec.parent;
    if (earlier && earlier->gives_checkpoint)
      earlier->checkpoint = job::chosen_checkpoint(*earlier, {run.dir}).value_or("");
    if (!takes_from_run && earlier && earlier->is_followed) {
      earlier->must_succeed &= run.attempts == 0;
      plan_->set_parent(*earlier);
      return std::nullopt;
    }
    runner::Parent parent(run, *plan_, sample);
    plan_->set_parent(parent.link(takes_from_run, takes_from_run && !job::has_ended(run.status)));
    if (!takes_from_run) return std::nullopt;
    if (earlier && earlier->gives_checkpoint) stored.pin_checkpoint(earlier->checkpoint);
    return parent;
  }

  void tell_once(const std::string& text) {
    if (told_.insert(text).second) tell(text);
  }

  const RerunOptions& options_;
  Path root_;
  std::size_t runs_;
  Path start_ = std::filesystem::current_path();
  std::optional<runner::Plan> plan_;
  std::optional<job::SearchSettings> search_;
  config::SearchSpace space_;
  std::map<Path, runner::StoredTree> trees_;
  std::map<std::string, std::size_t> codes_;  // each version's number in the plan
  std::set<std::string> told_;
};

}  // namespace

int rerun_command(Arguments& arguments) {
  RunOptions runs;
  RerunOptions options;
  std::vector<std::string> words;
  arguments.option("RUN", words, "Runs or sweeps, and then changes to their configs");
  arguments.require("RUN");
  runs.declare_root(arguments);
  arguments.flag("-m,--multirun", options.multirun, "Run a job for each value of a sweep");
  options.submit.declare(arguments);
  declare_code_choice(arguments, options.code);
  if (!arguments.parse()) return exit_success;

  std::vector<std::string> names{words.front()};
  for (const std::string& word : std::span(words).subspan(1))
    (contains(word, "=") || word.starts_with('~') ? options.overrides : names).push_back(word);
  const std::vector<results::Run> all = named_runs(runs.database(), names);
  Rerun rerun(options, runs.root(), all.size());
  for (const results::Run& run : all) {
    try {
      rerun.add(run);
    } catch (const UsageError& error) {
      if (all.size() == 1) throw;
      throw UsageError(fmt::format("for the run {}: {}", run.name(), error.what()));
    }
  }
  return rerun.submit();
}

}  // namespace xrun::cli
