#include "runner/programs/lightning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "launchers/local/gpus.hpp"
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

const Value* given_setting(const Value& settings, std::string_view key) {
  const Value* value = settings.child(key);
  return value && !value->is_null() ? value : nullptr;
}

bool starts_own_ranks(const Value& settings) {
  const Value* rank_env = given_setting(settings, "rank_env");
  return rank_env && *rank_env == Value(false);
}

int positive_count(const std::string& key, const std::string& text, std::string_view wanted) {
  const auto count = parse_index(text);
  if (!count || *count < 1 || *count > 1'000'000) launchers::refuse_setting(key, text, wanted);
  return static_cast<int>(*count);
}

// Such as "[0, 1]" or "0,1,".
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

}  // namespace

std::optional<LightningTrainer> LightningTrainer::find(const Value& config,
                                                       config::Resolver& resolver) {
  const auto key = trainer_key(config);
  if (!key) return std::nullopt;
  const auto read = [&](const std::string& name) {
    Argument argument{*key + "." + name};
    const Value* written = config.find(argument.key);
    if (!written || written->is_null()) return argument;
    argument.is_given = true;
    argument.reads_environment = contains(written->text(), "${oc.env:");
    try {
      argument.text = resolver.frozen_text("${" + argument.key + "}");
      if (contains(*argument.text, "${")) argument.text.reset();
    } catch (const UsageError&) {
      argument.text.reset();
    }
    return argument;
  };
  LightningTrainer trainer;
  const Value* node = config.find(*key);
  trainer.variable_prefix_ = node && target_of(*node).ends_with(".Fabric") ? "LT_" : "PL_TRAINER_";
  trainer.accelerator_ = read("accelerator");
  trainer.devices_ = read("devices");
  trainer.nodes_ = read("num_nodes");
  const Value* strategy = config.find(*key + ".strategy");
  trainer.strategy_ = read(strategy && strategy->is_map() ? "strategy.start_method" : "strategy");
  return trainer;
}

void LightningTrainer::shape(Value& settings, const launchers::Launcher& launcher) const {
  const bool has_own_ranks = starts_own_ranks(settings);
  const std::string strategy = strategy_.text.value_or("");
  for (const char* method : {"spawn", "fork", "notebook"}) {
    if (has_own_ranks || !contains(strategy, method)) continue;
    throw UsageError(fmt::format(
        "{0} is '{1}', so Lightning would start ranks beside xrun's. Add {0}={2}; or add "
        "launcher.rank_env=false, to start one process and leave the ranks to Lightning.",
        strategy_.key, strategy, strategy_.key.ends_with("start_method") ? "popen" : "ddp"));
  }

  const bool chooses_gpus = !given_setting(settings, "gpus_per_proc");
  if (chooses_gpus) {
    const std::string accelerator = accelerator_.text.value_or("auto");
    const bool is_gpu = accelerator == "gpu" || accelerator == "cuda";
    settings.put("gpus_per_proc", accelerator == "auto" ? launcher.automatic_gpus()
                                  : is_gpu              ? 1
                                                        : 0);
  }
  const std::optional<int> devices = device_count(settings, launcher);
  agree(settings, "nodes", nodes_,
        nodes_.text ? std::optional(positive_count(nodes_.key, *nodes_.text, "a number of nodes"))
                    : std::nullopt);
  if (has_own_ranks) {
    if (const Value* procs = given_setting(settings, "procs_per_node");
        procs && *procs != Value(1)) {
      throw UsageError(
          "with launcher.rank_env=false each process would train alone. Leave out "
          "launcher.procs_per_node.");
    }
    if (chooses_gpus && settings.at("gpus_per_proc") == Value(1))
      settings.put("gpus_per_proc", devices.value_or(1));
    return;
  }
  agree(settings, "procs_per_node", devices_, devices);

  const auto stand_in = [&](const Argument& argument, const char* setting, const char* variable) {
    const Value* count = given_setting(settings, setting);
    const std::string key = "env." + variable_prefix_ + variable;
    if (!argument.is_given && count && *count != Value(1) && !settings.find(key))
      settings.set(key, *count);
  };
  stand_in(devices_, "procs_per_node", "DEVICES");
  stand_in(nodes_, "nodes", "NUM_NODES");
}

// None if it is for the launcher's settings to say.
std::optional<int> LightningTrainer::device_count(const Value& settings,
                                                  const launchers::Launcher& launcher) const {
  if (!devices_.text) return std::nullopt;
  const std::string& text = *devices_.text;
  if (text.starts_with('[') || contains(text, ",")) return count_listed_devices(devices_.key, text);
  if (text != "auto" && text != "-1")
    return positive_count(devices_.key, text, "a number of devices, a list of them, -1 or auto");

  const Value& gpus = settings.at("gpus_per_proc");
  const bool has_gpus = gpus == Value("auto") ? launcher.automatic_gpus() > 0 : gpus != Value(0);
  if (!has_gpus || accelerator_.text == "cpu") return 1;
  // Lightning takes all the GPUs that the job is given.
  if (const Value* procs = given_setting(settings, "procs_per_node"))
    return launchers::whole_setting("launcher.procs_per_node", *procs, 1);
  if (launcher.is_local()) return std::max(1, static_cast<int>(launchers::visible_gpus().size()));
  if (text == "auto") return 1;
  throw UsageError(
      fmt::format("{0} is -1, but xrun cannot tell how many GPUs a node of the cluster has. Write "
                  "{0}=N.",
                  devices_.key));
}

void LightningTrainer::agree(Value& settings, const std::string& setting, const Argument& argument,
                             std::optional<int> count) {
  const Value* given = given_setting(settings, setting);
  if (!given && count) {
    settings.put(setting, *count);
  } else if (!given && argument.is_given) {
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

}  // namespace xrun::runner
