#include "runner/programs/hydra_script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launchers/settings.hpp"

namespace xrun::runner {
namespace {

using config::Value;

std::string target_of(const Value& node) {
  const Value* target = node.child("_target_");
  return target ? target->text() : "";
}

bool is_lightning_class(const std::string& target) {
  return (target.starts_with("lightning") || target.starts_with("pytorch_lightning.")) &&
         (target.ends_with(".Trainer") || target.ends_with(".Fabric"));
}

// A `trainer` that names no class is passed on as Trainer(**cfg.trainer). One that names another
// class and has these arguments is a subclass.
bool has_trainer_arguments(const Value& node) {
  return (node.child("devices") || node.child("num_nodes")) &&
         (target_of(node).empty() || node.child("accelerator"));
}

std::optional<std::string> trainer_key(const Value& config) {
  const Value* trainer = config.child("trainer");
  if (trainer && (is_lightning_class(target_of(*trainer)) || has_trainer_arguments(*trainer)))
    return "trainer";
  for (const std::string& key : config.keys()) {
    const Value& node = *config.child(key);
    if (is_lightning_class(target_of(node))) return key;
    const Value* nested = node.child("trainer");
    if (nested && is_lightning_class(target_of(*nested))) return key + ".trainer";
  }
  return std::nullopt;
}

int positive_count(const std::string& key, const std::string& text, std::string_view wanted) {
  const auto count = parse_index(text);
  if (!count || *count < 1 || *count > 1'000'000) launchers::refuse_setting(key, text, wanted);
  return static_cast<int>(*count);
}

// `list` is such as "[0, 1]" or "0,1,".
int count_listed_devices(const std::string& key, std::string list) {
  std::erase_if(list, [](char c) { return is_one_of(c, "[] "); });
  std::set<std::string> listed;
  for (const std::string& index : split(list, ',')) {
    if (!index.empty()) listed.insert(index);
  }
  const int count = std::max(1, static_cast<int>(listed.size()));
  for (int index = 0; index < count; ++index) {
    if (listed.contains(std::to_string(index))) continue;
    throw UsageError(
        fmt::format("{0} picks GPUs by number, but xrun chooses a job's GPUs and numbers them from "
                    "0. Write {0}={1}, and limit the choice with CUDA_VISIBLE_DEVICES.",
                    key, count));
  }
  return count;
}

// One argument of the Trainer or the Fabric.
struct TrainerArgument {
  std::string key;
  bool is_given = false;
  std::optional<std::string> text;  // none if only the script can resolve it
  bool reads_environment = false;   // if so, a rank may see another value
};

TrainerArgument read_argument(const JobContext& job, const std::string& key) {
  const Value* written = job.composition.config.find(key);
  if (!written || written->is_null()) return {key};
  TrainerArgument argument{key, true, std::nullopt, contains(written->text(), "${oc.env:")};
  try {
    const std::string text = job.resolver.frozen_text("${" + key + "}");
    if (!contains(text, "${")) argument.text = text;
  } catch (const UsageError&) {
    return argument;  // the script may have a resolver for it
  }
  return argument;
}

bool is_strategy_that_starts_ranks(const JobContext& job, const std::string& key) {
  const Value* node = job.composition.config.find(key);
  const bool is_map = node && node->is_map();
  const std::string strategy =
      read_argument(job, is_map ? key + ".start_method" : key).text.value_or("");
  return contains(strategy, "spawn") || contains(strategy, "fork") ||
         contains(strategy, "notebook");
}

// Returns nothing if the launcher's settings decide.
std::optional<int> device_count(const JobContext& job, const TrainerArgument& devices,
                                const std::string& accelerator) {
  if (!devices.text) return std::nullopt;
  const std::string& text = *devices.text;
  if (text.starts_with('[') || contains(text, ",")) return count_listed_devices(devices.key, text);
  if (text != "auto" && text != "-1")
    return positive_count(devices.key, text, "a number of devices, a list of them, -1 or auto");

  const Value& gpus = job.settings.at("launcher.gpus_per_proc");
  const bool has_gpus =
      gpus == Value("auto") ? job.launcher.automatic_gpus() > 0 : gpus != Value(0);
  if (!has_gpus || accelerator == "cpu") return 1;
  // Lightning takes all the GPUs that the job is given.
  if (const Value* procs = job.given("launcher.procs_per_node"))
    return launchers::whole_setting("launcher.procs_per_node", *procs, 1);
  if (job.launcher.is_local()) return std::max(1, job.launcher.gpus_of_a_node());
  if (text == "auto") return 1;
  throw UsageError(
      fmt::format("{0} is -1, but xrun cannot tell how many GPUs a node of the cluster has. Write "
                  "{0}=N.",
                  devices.key));
}

// Sets launcher.SETTING to `count`, which `argument` asks for, or checks that the two agree.
void set_or_check(JobContext& job, const std::string& setting, const TrainerArgument& argument,
                  std::optional<int> count) {
  const Value* given = job.given("launcher." + setting);
  if (!given && count) {
    job.settings.set("launcher." + setting, *count);
  } else if (!given && argument.is_given && (setting == "nodes" || !job.launcher.is_local())) {
    throw UsageError(
        fmt::format("{0} has a value that only the script can work out, and the job's shape "
                    "depends on it. Write {0}=N, or add launcher.{1}=N with the same number.",
                    argument.key, setting));
  } else if (count && !argument.reads_environment &&
             launchers::whole_setting("launcher." + setting, *given, 1) != *count) {
    throw UsageError(fmt::format(
        "launcher.{1} is {2} but {0} is {3}, so {4}. Write {0}={2}, and leave out launcher.{1}: "
        "xrun takes it from there.",
        argument.key, setting, given->text(), *argument.text,
        *count == 1 ? "each process could train alone" : "Lightning would refuse to start"));
  }
}

}  // namespace

void shape_for_lightning(JobContext& job) {
  const auto key = trainer_key(job.composition.config);
  if (!key) return;
  if (is_strategy_that_starts_ranks(job, *key + ".strategy"))
    job.settings.set("launcher.rank_env", false);
  const Value* rank_env = job.given("launcher.rank_env");
  const bool starts_own_ranks = rank_env && *rank_env == Value(false);

  const std::string accelerator = read_argument(job, *key + ".accelerator").text.value_or("auto");
  const bool chooses_gpus = !job.given("launcher.gpus_per_proc");
  if (chooses_gpus) {
    const int named_gpus = accelerator == "gpu" || accelerator == "cuda" ? 1 : 0;
    job.settings.set("launcher.gpus_per_proc",
                     accelerator == "auto" ? job.launcher.automatic_gpus() : named_gpus);
  }
  const TrainerArgument devices = read_argument(job, *key + ".devices");
  const TrainerArgument nodes = read_argument(job, *key + ".num_nodes");
  const std::optional<int> ranks_per_node = device_count(job, devices, accelerator);
  std::optional<int> node_count;
  if (nodes.text) node_count = positive_count(nodes.key, *nodes.text, "a number of nodes");
  set_or_check(job, "nodes", nodes, node_count);
  if (starts_own_ranks) {
    if (const Value* procs = job.given("launcher.procs_per_node"); procs && *procs != Value(1)) {
      throw UsageError(
          "Lightning starts this job's ranks, so each of xrun's would train alone. Leave out "
          "launcher.procs_per_node.");
    }
    if (chooses_gpus && job.settings.at("launcher.gpus_per_proc") == Value(1))
      job.settings.set("launcher.gpus_per_proc", ranks_per_node.value_or(1));
    return;
  }
  set_or_check(job, "procs_per_node", devices, ranks_per_node);

  // Lightning takes an argument that the config lacks from the environment.
  const Value* node = job.composition.config.find(*key);
  const std::string prefix = node && target_of(*node).ends_with(".Fabric") ? "LT_" : "PL_TRAINER_";
  const auto pass_as_variable = [&](const char* setting, const char* variable) {
    const Value* count = job.given(setting);
    const std::string entry = "launcher.env." + prefix + variable;
    if (count && *count != Value(1) && !job.settings.find(entry)) job.settings.set(entry, *count);
  };
  if (!devices.is_given) pass_as_variable("launcher.procs_per_node", "DEVICES");
  if (!nodes.is_given) pass_as_variable("launcher.nodes", "NUM_NODES");
}

}  // namespace xrun::runner
