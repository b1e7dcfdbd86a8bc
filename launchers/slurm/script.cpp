#include "launchers/slurm/script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/shell.hpp"
#include "base/text.hpp"
#include "launchers/slurm/task.hpp"

namespace xrun::launchers::slurm {
namespace {

using Directives = std::vector<Options::Extra>;

void put_directive(Directives& directives, const Options::Extra& directive) {
  std::erase_if(directives, [&](const auto& other) { return other.name == directive.name; });
  if (directive.is_wanted) directives.push_back(directive);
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
    all.push_back({"mem", to_string((wanted.memory + megabyte - 1) / megabyte) + "M"});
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
  const std::size_t size = array.jobs.size();
  Directives all{{"job-name", job_name(spec, options, array.name)}};
  if (const int parallel = spec.resources.parallel; size > 1) {
    const bool is_throttled = parallel > 0 && std::cmp_less(parallel, size);
    all.push_back({"array", fmt::format("0-{}{}", size - 1,
                                        is_throttled ? fmt::format("%{}", parallel) : "")});
  }
  std::ranges::copy(requests_of(spec, options), std::back_inserter(all));
  if (!array.after.empty()) {
    put_directive(all, {"dependency", join_path(options.sbatch_value("dependency"),
                                                "afterany:" + join(array.after, ":"), ',')});
  }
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

std::string setup_lines(const Options& options) {
  if (options.setup.empty()) return "";
  // Unlike `set -e`, this does not reach into functions such as `module` and `conda`.
  return fmt::format(R"(trap 'echo "xrun: launcher.setup failed at: $BASH_COMMAND" >&2; exit 1' ERR
{}

)",
                     fmt::join(options.setup, "\n"));
}

}  // namespace

std::vector<std::vector<Job>> group_by_shape(const std::vector<Job>& jobs) {
  std::vector<std::vector<Job>> groups;
  std::map<std::string, std::size_t> places;
  for (const Job& job : jobs) {
    const Options options = Options::of(*job);
    std::string shape = fmt::format("{}\n{}\n{}\n", job->xrun, job->resources.parallel,
                                    options.name_prefix + '\n' + setup_lines(options));
    for (const auto& request : requests_of(*job, options)) {
      shape += as_option(request.name, request.value) + '\n';
    }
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
  std::vector<int> indices;
  for (const Job& job : array.jobs) indices.push_back(job->index);
  return script + fmt::format(R"(
trap '' USR1 USR2 QUIT # until xrun takes them
{}jobs=({})
exec {} --job "${{jobs[${{SLURM_ARRAY_TASK_ID:-0}}]}}"
)",
                              setup_lines(options), fmt::join(indices, " "),
                              shell_join({spec.xrun, "slurm-job", "--sweep", array.sweep.path,
                                          "--array", array.name}));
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
