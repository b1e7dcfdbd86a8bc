#include "launchers/slurm/script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "base/shell.hpp"
#include "base/text.hpp"
#include "launchers/settings.hpp"
#include "launchers/slurm/task.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::slurm {
namespace {

using config::Value;

std::string one_line_setting(const std::string& key, const Value& value) {
  std::string text = text_setting(key, value);
  if (text.empty() || text.find_first_of("\n\r") != std::string::npos) {
    refuse_setting(key, value, "one line of text");
  }
  return text;
}

void refuse_if_reserved(const std::string& key, const std::string& name, const Value& value) {
  constexpr const char* shape = "Set launcher.nodes and launcher.procs_per_node.";
  constexpr const char* logs = "Slurm's logs are in the sweep's folder slurm/.";
  constexpr const char* requeues = "Set launcher.max_requeues.";
  constexpr const char* sbatch_itself = "See --dry-run and --detach.";
  static const std::map<std::string, const char*> remedies = {
      {"array", "A sweep is an array already, and launcher.parallel throttles it."},
      {"nodes", shape},
      {"ntasks", shape},
      {"ntasks-per-node", shape},
      {"output", logs},
      {"error", logs},
      {"open-mode", logs},
      {"requeue", requeues},
      {"no-requeue", requeues},
      {"signal", "Set launcher.grace."},
      {"chdir", "Set launcher.workdir."},
      {"wrap", "Set launcher.setup."},
      {"wait", sbatch_itself},
      {"test-only", sbatch_itself},
  };
  if (const auto found = remedies.find(name); found != remedies.end()) {
    value.place().fail(fmt::format("{} is xrun's to set. {}", key, found->second));
  }
}

void add_sbatch_option(Options& options, const char* group, const std::string& given,
                       const Value& value) {
  const std::string key = group + given;
  const std::string name = replace_all(given, "_", "-");
  if (name.size() < 2 || !is_identifier(name)) {
    value.place().fail(key + " must be named after a long option of sbatch, such as mem-per-cpu");
  }
  refuse_if_reserved(key, name, value);
  if (name == "job-name") {
    options.name_prefix = text_setting(key, value);
    if (!is_identifier(options.name_prefix)) {
      refuse_setting(key, value, "a word of letters, digits, '_' and '-'");
    }
    return;
  }
  std::erase_if(options.sbatch, [&](const Options::Extra& extra) { return extra.name == name; });
  options.sbatch.push_back(value.is_bool() ? Options::Extra{name, "", value.as_bool()}
                                           : Options::Extra{name, one_line_setting(key, value)});
}

using Directives = std::vector<Options::Extra>;

void put_directive(Directives& directives, const Options::Extra& directive) {
  std::erase_if(directives, [&](const auto& other) { return other.name == directive.name; });
  if (directive.is_wanted) directives.push_back(directive);
}

int cores_asked_for(const Options& options) {
  return static_cast<int>(parse_index(options.sbatch_value("cpus-per-task")).value_or(0));
}

// Returns the most jobs that one task runs at once, as far as that is known before it starts.
int most_side_by_side(const job::Resources& each, const Options& options) {
  const bool may_get_more = std::ranges::any_of(options.sbatch, [](const Options::Extra& extra) {
    return extra.is_wanted && is_among(extra.name, "exclusive cpus-per-gpu mincpus");
  });
  return std::min(options.pack,
                  jobs_on_cores(each, may_get_more ? INT_MAX : cores_asked_for(options)));
}

// What the job asks of Slurm, whichever array it is in.
Directives requests_of(const job::JobSpec& spec, const Options& options) {
  using std::to_string;
  const job::Resources& wanted = spec.resources;
  Directives all{{"nodes", to_string(wanted.nodes)}, {"ntasks-per-node", "1"}};
  if (wanted.elastic()) {
    // Given --ntasks-per-node and a range, Slurm 22.05 grants the least number of nodes.
    all = {{"nodes", fmt::format("{}-{}", wanted.min_nodes, wanted.nodes)}, {"no-kill"}};
  }
  if (const int cpus = wanted.cpus_per_proc.value_or(0); cpus > 0) {
    all.push_back({"cpus-per-task", to_string(std::int64_t{cpus} * wanted.procs_per_node)});
  } else if (wanted.procs_per_node > 1) {
    // A CPU for each rank. Unlike --cpus-per-task, this leaves a site's larger default in force.
    all.push_back({"mincpus", to_string(wanted.procs_per_node)});
  }
  if (const int gpus = wanted.gpus_per_node(); gpus > 0) {
    all.push_back({"gpus-per-node", join_path(options.gpu_type, to_string(gpus), ':')});
  }
  constexpr std::uint64_t megabyte = 1 << 20;
  if (wanted.memory > 0) {
    const int jobs = std::min(options.pack, jobs_on_cores(wanted, cores_asked_for(options)));
    all.push_back({"mem", to_string(jobs * ((wanted.memory + megabyte - 1) / megabyte)) + "M"});
  }
  if (wanted.time > Seconds(0)) {
    all.push_back({"time", fmt::format("{:.0f}", std::ceil(wanted.time.count() / 60))});
  }
  // Only the batch script gets the signal. Some sites would signal every process of a step, which
  // kills most programs.
  all.push_back({"signal", fmt::format("B:USR1@{:.0f}", notice_before_limit(wanted).count())});
  all.push_back({options.max_requeues > 0 ? "requeue" : "no-requeue"});
  all.push_back({"chdir", spec.recipe.cwd});
  for (const Options::Extra& extra : options.sbatch) put_directive(all, extra);
  return all;
}

Directives directives_of(const Array& array, const Options& options) {
  const job::JobSpec& spec = *array.jobs.front();
  const std::size_t size = (array.jobs.size() + options.pack - 1) / options.pack;
  Directives all{{"job-name", job_name(spec, options, array.name)}};
  if (size > 1) {
    const int parallel = spec.resources.parallel / most_side_by_side(spec.resources, options);
    const bool is_throttled = parallel > 0 && std::cmp_less(parallel, size);
    all.push_back({"array", fmt::format("0-{}{}", size - 1,
                                        is_throttled ? fmt::format("%{}", parallel) : "")});
  }
  std::ranges::copy(requests_of(spec, options), std::back_inserter(all));
  std::string waits = array.after.empty() ? "" : "afterany:" + join(array.after, ":");
  if (!array.parent.empty()) {
    waits = join_path(waits, array.parent, ',');
    put_directive(all, {"kill-on-invalid-dep", "yes"});  // or it would stay in the queue for ever
  }
  if (!waits.empty())
    put_directive(all, {"dependency", join_path(options.sbatch_value("dependency"), waits, ',')});
  const std::string folder = TaskFiles{array.sweep}.folder();
  all.push_back({"output", fmt::format("{}/{}_{}.log", replace_all(folder, "%", "%%"), array.name,
                                       size > 1 ? "%a" : "0")});
  all.push_back({"open-mode", "append"});
  return all;
}

// sbatch has quoting rules of its own: it expands nothing, and a bare `#` ends the line.
std::string quote_for_directive(const std::string& value) {
  if (value.find_first_of(" \t\v\f\"'\\#") == std::string::npos) return value;
  return '"' + replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string as_option(const std::string& name, const std::string& value) {
  return "--" + join_path(name, value, '=');
}

std::vector<std::string> srun_options(const Value& given) {
  if (!given.is_map()) refuse_setting("launcher.srun", given, "a map of srun's options");
  std::vector<std::string> words;
  for (const auto& [written, value] : given.as_map()) {
    const std::string key = "launcher.srun." + written.text();
    const std::string name = replace_all(written.text(), "_", "-");
    if (name.size() < 2 || !is_identifier(name))
      value.place().fail(key + " must be named after a long option of srun, such as mpi");
    if (is_among(name, "nodes ntasks ntasks-per-node input pty multi-prog"))
      value.place().fail(
          key + " is xrun's to set. It runs one task on each node, which starts the ranks.");
    if (value.is_null() || value == Value(false)) continue;
    words.push_back(as_option(name, value.is_bool() ? "" : one_line_setting(key, value)));
  }
  return words;
}

std::optional<Directives> driver_options(const Value& given) {
  if (given.is_bool()) return given.as_bool() ? std::optional(Directives()) : std::nullopt;
  if (!given.is_map())
    refuse_setting("launcher.driver_job", given, "true, false or a map of sbatch's options");
  Options own;
  for (const auto& [name, value] : given.as_map()) {
    if (!value.is_null()) add_sbatch_option(own, "launcher.driver_job.", name.text(), value);
  }
  return own.sbatch;
}

std::string setup_lines(const Options& options) {
  if (options.setup.empty()) return "";
  // Unlike `set -e`, this does not reach into functions such as `module` and `conda`.
  return fmt::format(R"(trap 'echo "xrun: launcher.setup failed at: $BASH_COMMAND" >&2; exit 1' ERR
{}

)",
                     fmt::join(options.setup, "\n"));
}

}  // namespace

Options Options::parse(const Value& options) {
  Options parsed;
  for (const std::string name : {"partition", "account", "qos", "constraint"}) {
    if (const Value* value = options.child(name)) {
      parsed.sbatch.push_back({name, one_line_setting("launcher." + name, *value)});
    }
  }
  if (const Value* type = options.child("gpu_type")) {
    parsed.gpu_type = one_line_setting("launcher.gpu_type", *type);
  }
  if (const Value* image = options.child("image")) {
    parsed.image = one_line_setting("launcher.image", *image);
  }
  if (const Value* extras = options.child("srun")) parsed.srun = srun_options(*extras);
  if (const Value* count = options.child("max_requeues")) {
    parsed.max_requeues = whole_setting("launcher.max_requeues", *count, 0);
  }
  parsed.pack = pack_size(options);
  if (const Value* driver = options.child("driver_job"))
    parsed.driver_job = driver_options(*driver);
  if (const Value* setup = options.child("setup")) {
    for (const Value& line : setup->is_list() ? setup->as_list() : Value::List{*setup}) {
      parsed.setup.push_back(text_setting("launcher.setup", line));
    }
  }
  if (const Value* extras = options.child("sbatch")) {
    if (!extras->is_map()) refuse_setting("launcher.sbatch", *extras, "a map of sbatch's options");
    for (const auto& [name, value] : extras->as_map()) {
      if (!value.is_null()) add_sbatch_option(parsed, "launcher.sbatch.", name.text(), value);
    }
  }
  return parsed;
}

Options Options::of(const job::JobSpec& spec) {
  // The jobs of a sweep nearly always have the same ones.
  thread_local std::optional<std::pair<std::string, Options>> last;
  if (!last || last->first != spec.launcher_options) {
    last.emplace(spec.launcher_options,
                 parse(config::parse_config(spec.launcher_options, "the spec of " + spec.name())));
  }
  return last->second;
}

std::string Options::sbatch_value(const std::string& name) const {
  const auto found = std::ranges::find(sbatch, name, &Extra::name);
  return found == sbatch.end() ? "" : found->value;
}

std::vector<std::vector<Job>> group_by_shape(const std::vector<Job>& jobs) {
  std::vector<std::vector<Job>> groups;
  std::map<std::string, std::size_t> places;
  for (const Job& job : jobs) {
    const Options options = Options::of(*job);
    std::string shape = fmt::format("{}\n{}\n{}\n", job->xrun, job->resources.parallel,
                                    options.name_prefix + '\n' + setup_lines(options));
    if (options.pack > 1) {
      shape += fmt::format("{} {} {} {} {}\n", job->launcher_options, job->resources.procs_per_node,
                           job->resources.cpus_per_proc.value_or(0), job->resources.memory,
                           job->resources.workdir);
    }
    for (const auto& request : requests_of(*job, options)) {
      shape += as_option(request.name, request.value) + '\n';
    }
    if (job->parent && job->parent->must_succeed) shape += job->parent->id;
    const auto [place, is_new] = places.emplace(shape, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(job);
  }
  return groups;
}

std::string job_name(const job::JobSpec& spec, const Options& options, const std::string& array) {
  return fmt::format("{}-{}-{}", options.name_prefix, spec.sweep, array);
}

Seconds notice_before_limit(const job::Resources& resources) {
  constexpr double time_to_requeue = 10;
  constexpr double most_that_slurm_takes = 65535;
  double seconds = std::min(resources.grace.count() + time_to_requeue, most_that_slurm_takes);
  // A short job still gets half of its minutes to work in.
  const double limit = std::ceil(resources.time.count() / 60) * 60;
  if (limit > 0) seconds = std::min(seconds, limit / 2);
  return Seconds(std::ceil(seconds));
}

std::vector<std::string> sbatch_options(const Array& array) {
  std::vector<std::string> words;
  for (const auto& directive : directives_of(array, Options::of(*array.jobs.front()))) {
    words.push_back(as_option(directive.name, directive.value));
  }
  return words;
}

std::string batch_script(const Array& array) {
  const job::JobSpec& spec = *array.jobs.front();
  const Options options = Options::of(spec);
  std::string script = "#!/bin/bash\n";
  for (const auto& directive : directives_of(array, options)) {
    script += "#SBATCH " + as_option(directive.name, quote_for_directive(directive.value)) + '\n';
  }
  std::string indices;
  for (int place = 0; const Job& job : array.jobs) {
    if (place > 0) indices += place % options.pack == 0 ? ' ' : ',';
    indices += std::to_string(job->index);
    ++place;
  }
  return script + fmt::format(R"(
trap '' USR1 USR2 QUIT # until xrun takes them
{}jobs=({})
exec {} --job "${{jobs[${{SLURM_ARRAY_TASK_ID:-0}}]}}"
)",
                              setup_lines(options), indices,
                              shell_join({spec.xrun, "slurm-job", "--sweep", array.sweep.path,
                                          "--array", array.name}));
}

int side_by_side(const job::JobSpec& spec, int cores, std::uint64_t memory) {
  const job::Resources& each = spec.resources;
  std::uint64_t jobs = jobs_on_cores(each, cores);
  if (each.memory > 0 && memory > 0) jobs = std::min(jobs, memory / each.memory);
  // The array's throttle counts on this.
  if (each.parallel > 0)
    jobs = std::min<std::uint64_t>(jobs, most_side_by_side(each, Options::of(spec)));
  return std::max(1, static_cast<int>(jobs));
}

DriverScript driver_script(const job::SweepDir& sweep, const job::JobSpec& spec,
                           const std::vector<std::string>& command) {
  const Options options = Options::of(spec);
  DriverScript script{job_name(spec, options, "driver")};
  const std::string folder = TaskFiles{sweep}.folder();
  Directives all{{"job-name", script.name},
                 {"nodes", "1"},
                 {"ntasks", "1"},
                 {"mem", "1G"},
                 {"signal", "B:USR1@30"},
                 {"requeue"},
                 {"chdir", spec.recipe.cwd},
                 {"output", replace_all(folder, "%", "%%") + "/driver.log"},
                 {"open-mode", "append"}};
  for (const Options::Extra& extra : options.sbatch) {
    if (is_among(extra.name, "partition account qos clusters reservation wckey"))
      put_directive(all, extra);
  }
  for (const Options::Extra& extra : options.driver_job.value_or(Directives()))
    put_directive(all, extra);
  for (const auto& directive : all)
    script.options.push_back(as_option(directive.name, directive.value));
  script.text = fmt::format(R"(#!/bin/bash
{}trap - ERR
{} &
trap 'kill $!; wait $!; scontrol requeue "$SLURM_JOB_ID"' USR1 # the time limit is near
wait $!
)",
                            setup_lines(options), shell_join(command));
  return script;
}

// While the new array is the newest that runs, only the arrays that it did not wait for run beside
// it. It waits for each of the others by name, since an array that is cancelled early no longer
// waits for its own dependencies.
std::vector<std::string> arrays_to_wait_for(const std::vector<EarlierArray>& earlier, int size,
                                            int parallel) {
  std::vector<std::string> ids;
  if (parallel == 0) return ids;
  int room = parallel - std::min(size, parallel);
  for (const EarlierArray& array : std::views::reverse(earlier)) {
    if (array.width <= room) {
      room -= array.width;
    } else {
      ids.push_back(array.id);
    }
  }
  std::ranges::reverse(ids);
  return ids;
}

}  // namespace xrun::launchers::slurm
