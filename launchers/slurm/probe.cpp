#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "launchers/probe.hpp"
#include "launchers/slurm/client.hpp"

namespace xrun::launchers::slurm {
namespace {

Answer ask_slurm(const std::vector<std::string>& command) {
  return ask({command, client_environment(current_environment())});
}

// Without a configuration, any of Slurm's commands asks the DNS for a controller.
bool has_slurm_configuration(const Path& sbatch) {
  if (!environment_variable("SLURM_CONF").empty() ||
      !environment_variable("SLURM_CONF_SERVER").empty())
    return true;
  std::error_code missing;
  const Path prefix = std::filesystem::canonical(sbatch, missing).parent_path().parent_path();
  const std::string folders = "/etc/slurm:/etc/slurm-llnl:/run/slurm/conf:/etc:" + prefix.string();
  return std::ranges::any_of(split(folders + "/etc", ':'), [](const std::string& folder) {
    return size_of(folder + "/slurm.conf") > 0;
  });
}

void list_partitions(Finding& found) {
  using config::Value;
  const Answer answer = ask_slurm({"sinfo", "--noheader", "--summarize", "--format=%P|%a|%D"});
  if (!answer.error.empty()) {
    found.report(Verdict::warning, answer.error, "Run 'sinfo' to see why it lists no partitions.");
    return;
  }
  Value::List partitions;
  std::vector<std::string> shown;
  for (const std::string& line : lines_of(answer.output)) {
    const auto fields = split(line, '|');
    const auto nodes = fields.size() == 3 ? parse_index(fields[2]) : std::nullopt;
    if (!nodes) continue;
    const bool is_default = fields[0].ends_with('*');
    const std::string name = fields[0].substr(0, fields[0].size() - (is_default ? 1 : 0));
    partitions.emplace_back(Value::Map{{"name", name},
                                       {"default", is_default},
                                       {"state", fields[1]},
                                       {"nodes", static_cast<int>(*nodes)}});
    shown.push_back(fmt::format("{} ({}{}{})", name, counted(*nodes, "node"),
                                is_default ? ", default" : "",
                                fields[1] == "up" ? "" : ", " + fields[1]));
  }
  found.facts.put("partitions", Value(partitions));
  if (shown.empty()) {
    found.report(Verdict::warning, "you may use no partition",
                 "Ask the cluster's staff for access.");
  } else {
    found.lines.push_back("partitions: " + join_briefly(shown));
  }
}

}  // namespace

Finding probe(const config::Value& /*settings*/, bool is_needed) {
  Finding found{"slurm", "Slurm"};
  const Verdict broken = is_needed ? Verdict::failed : Verdict::warning;
  const std::string get_commands = "Run xrun on a login node, or load Slurm's module.";
  const auto sbatch = find_program("sbatch");
  if (!sbatch) {
    return found.report(is_needed ? Verdict::failed : Verdict::absent, "sbatch is not on PATH",
                        is_needed ? get_commands : "");
  }
  const std::string folder = sbatch->parent_path();
  found.facts.put("path", folder);
  std::vector<std::string> missing{"srun", "squeue", "scancel", "scontrol"};
  std::erase_if(missing, [](const std::string& name) { return find_program(name); });
  if (!missing.empty()) {
    return found.report(
        broken, fmt::format("sbatch is in {}, but PATH lacks {}", folder, join_briefly(missing)),
        get_commands);
  }
  if (!is_needed && !has_slurm_configuration(*sbatch)) {
    return found.report(Verdict::absent,
                        fmt::format("commands in {}, but no slurm.conf in a usual place", folder),
                        "If there is a cluster, 'xrun doctor launcher=slurm' checks it.");
  }

  const Answer version = ask_slurm({"sbatch", "--version"});
  if (!version.error.empty() || lines_of(version.output).empty()) {
    found.lines.push_back(fmt::format("the commands in {} do not work", folder));
    return found.report(broken, version.error,
                        "Run xrun on a login node, or name the cluster's file in SLURM_CONF.");
  }
  const std::string number = split(lines_of(version.output).back(), ' ').back();
  found.facts.put("version", number);
  found.lines.push_back(fmt::format("{} in {}", number, folder));

  // With a backup controller it may fail although one of them is up.
  const Answer ping = ask_slurm({"scontrol", "ping"});
  const bool answers = contains(ping.output, " is UP");
  found.facts.put("answers", answers);
  if (!answers) {
    found.lines.emplace_back("the controller does not answer");
    return found.report(broken, ping.error,
                        "Try 'scontrol ping' again later, or ask the cluster's staff.");
  }
  found.lines.back() += "; the controller answers";
  list_partitions(found);
  return found;
}

}  // namespace xrun::launchers::slurm
