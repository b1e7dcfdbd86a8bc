#include "launchers/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/network.hpp"
#include "base/units.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers {
namespace {

using config::Value;

double gpus_setting(std::string_view key, const Value& value, const Launcher& launcher) {
  if (value == Value("auto")) return launcher.automatic_gpus();
  const double gpus = value.is_number() ? value.as_double() : -1;
  const bool is_whole = gpus >= 0 && gpus <= 1024 && gpus == std::floor(gpus);
  const bool is_fraction = gpus >= 0.001 && gpus < 1;
  if (!is_whole && !is_fraction) {
    refuse_setting(key, value, "a whole number, a fraction below 1, or auto");
  }
  return gpus;
}

std::map<std::string, std::string> env_setting(std::string_view key, const Value& value) {
  if (!value.is_map()) refuse_setting(key, value, "a map of names to values");
  std::map<std::string, std::string> variables;
  for (const auto& [name_value, text] : value.as_map()) {
    const std::string name = name_value.text();
    const std::string whole_key = fmt::format("{}.{}", key, name);
    if (text.is_null()) continue;
    if (text.is_container() || name.empty() || name.find('=') != std::string::npos) {
      refuse_setting(whole_key, text, "text or a number, under a variable's name");
    }
    variables[name] = text.text();
  }
  return variables;
}

std::string rendezvous_setting(std::string_view key, const Value& value) {
  constexpr std::string_view scheme = "etcd://";
  std::string url = text_setting(key, value);
  const auto server =
      url.starts_with(scheme) ? Endpoint::parse(url.substr(scheme.size())) : std::nullopt;
  if (!server || server->port == 0) refuse_setting(key, value, "etcd://HOST:PORT");
  return url;
}

struct Setting {
  std::string key;
  const Value& value;
  const Launcher& launcher;
  job::JobSpec& spec;
  job::Resources& to = spec.resources;

  int whole(int least) const { return whole_setting(key, value, least); }
  Seconds duration() const { return duration_setting(key, value); }
  std::string text() const { return text_setting(key, value); }
};

const std::map<std::string, void (*)(const Setting&)>& shared_settings() {
  static const std::map<std::string, void (*)(const Setting&)> settings = {
      {"name", [](const Setting& s) { s.spec.launcher = s.text(); }},
      {"nodes", [](const Setting& s) { s.to.nodes = s.whole(1); }},
      {"min_nodes", [](const Setting& s) { s.to.min_nodes = s.whole(1); }},
      {"procs_per_node", [](const Setting& s) { s.to.procs_per_node = s.whole(1); }},
      {"gpus_per_proc",
       [](const Setting& s) { s.to.gpus_per_proc = gpus_setting(s.key, s.value, s.launcher); }},
      {"cpus_per_proc", [](const Setting& s) { s.to.cpus_per_proc = s.whole(0); }},
      {"memory",
       [](const Setting& s) {
         s.to.memory = parse_memory(s.text()).value_or(0);
         if (s.to.memory == 0) refuse_setting(s.key, s.value, "an amount with a unit, such as 16G");
       }},
      {"time", [](const Setting& s) { s.to.time = s.duration(); }},
      {"grace", [](const Setting& s) { s.to.grace = s.duration(); }},
      {"join_timeout", [](const Setting& s) { s.to.join_timeout = s.duration(); }},
      {"hang_timeout", [](const Setting& s) { s.to.hang_timeout = s.duration(); }},
      {"silence_timeout", [](const Setting& s) { s.to.silence_timeout = s.duration(); }},
      {"parallel", [](const Setting& s) { s.to.parallel = s.whole(1); }},
      {"max_restarts", [](const Setting& s) { s.to.max_restarts = s.whole(0); }},
      {"network", [](const Setting& s) { s.to.network = s.text(); }},
      {"env", [](const Setting& s) { s.to.env = env_setting(s.key, s.value); }},
      {"workdir", [](const Setting& s) { s.to.workdir = s.text(); }},
      {"rank_env", [](const Setting& s) { s.to.rank_env = flag_setting(s.key, s.value); }},
      {"warm", [](const Setting& s) { s.to.warm = flag_setting(s.key, s.value); }},
      {"rendezvous",
       [](const Setting& s) { s.spec.meeting.rendezvous = rendezvous_setting(s.key, s.value); }},
  };
  return settings;
}

std::vector<std::string> keys_of_plugins() {
  std::vector<std::string> keys;
  for (const std::string& name : launcher_names()) {
    try {
      std::ranges::copy(find_launcher(name).keys, std::back_inserter(keys));
    } catch (const UsageError&) {
      continue;  // a broken plugin is reported only to a user who chooses it
    }
  }
  return keys;
}

void refuse_if_unknown(const std::string& key, const Value& value) {
  std::vector<std::string> known = shared_setting_names();
  for (const LauncherKind& kind : builtin_launchers()) {
    known.insert(known.end(), kind.keys.begin(), kind.keys.end());
  }
  if (std::ranges::find(known, key) != known.end()) return;
  // Plugins have to be run to learn their keys, so they come last.
  static const std::vector<std::string> of_plugins = keys_of_plugins();
  std::ranges::copy(of_plugins, std::back_inserter(known));
  if (std::ranges::find(known, key) != known.end()) return;
  value.place().fail(
      fmt::format("no launcher has the setting '{}'.{}", key, did_you_mean(key, known)));
}

void check_shape(job::Resources& shape) {
  constexpr int most_ranks = 100'000;
  if (shape.min_nodes == 0) shape.min_nodes = shape.nodes;
  if (shape.min_nodes > shape.nodes) {
    throw UsageError(fmt::format("launcher.min_nodes is {}, which is more than launcher.nodes ({})",
                                 shape.min_nodes, shape.nodes));
  }
  if (shape.nodes > most_ranks / shape.procs_per_node) {
    throw UsageError(fmt::format("a job has at most {} ranks", most_ranks));
  }
}

}  // namespace

std::vector<std::string> shared_setting_names() {
  std::vector<std::string> names;
  for (const auto& [name, apply] : shared_settings()) names.push_back(name);
  return names;
}

void refuse_setting(std::string_view key, const Value& value, std::string_view wanted) {
  value.place().fail(fmt::format("{} must be {}, not '{}'", key, wanted, value.text()));
}

int whole_setting(std::string_view key, const Value& value, int least) {
  const double number = value.is_int() ? value.as_double() : least - 1;
  if (number < least || number > 1e9) {
    refuse_setting(key, value, fmt::format("a whole number of {} or more", least));
  }
  return static_cast<int>(number);
}

bool flag_setting(std::string_view key, const Value& value) {
  if (!value.is_bool()) refuse_setting(key, value, "true or false");
  return value.as_bool();
}

std::string text_setting(std::string_view key, const Value& value) {
  if (value.is_container()) {
    refuse_setting(key, value, "a single value");
  }
  std::string text = config::thaw_text(value.text(), {});
  if (config::escape_interpolations(text) != value.text()) {
    refuse_setting(key, value, "known at submission, and no secret");
  }
  return text;
}

Seconds duration_setting(std::string_view key, const Value& value) {
  const auto duration = parse_duration(value.text());
  if (!duration) refuse_setting(key, value, "seconds, or such as 90m, 2h or [D-]HH:MM:SS");
  return *duration;
}

void apply_settings(const Value& settings, const LauncherKind& kind, Launcher& launcher,
                    job::JobSpec& spec) {
  Value options{Value::Map()};
  spec.resources.min_nodes = 0;
  for (const auto& [key_value, value] : settings.as_map()) {
    const std::string key = key_value.text();
    if (const auto shared = shared_settings().find(key); shared != shared_settings().end()) {
      if (!value.is_null()) shared->second({"launcher." + key, value, launcher, spec});
    } else if (std::ranges::find(kind.keys, key) != kind.keys.end()) {
      if (!value.is_null()) options.set(key, value);
    } else {
      refuse_if_unknown(key, value);
    }
  }
  check_shape(spec.resources);
  spec.launcher_options = config::to_yaml(options);
  launcher.prepare(spec, options);
}

}  // namespace xrun::launchers
