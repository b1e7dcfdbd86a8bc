#include "config/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/builtin.hpp"
#include "config/scalars.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

const Value& hydra_node(const Value& root) {
  const Value* hydra = root.child("hydra");
  if (!hydra)
    throw UsageError("the 'hydra' node cannot be deleted. It never reaches the job's config.");
  hydra->as_map();
  return *hydra;
}

bool is_settled(const Value& value) { return !value.is_missing() && !value.is_interpolation(); }

Value typed_string(const Value& value) {
  if (value.is_null() || value.is_container()) value.as_string();
  return value.is_string() ? value : Value(value.text()).with_place(value.place());
}

Value typed_optional_string(const Value& value) {
  return value.is_null() ? value : typed_string(value);
}

Value typed_strings(const Value& value) {
  Value list = value;
  for (Value& item : list.edit_list()) item = typed_string(item);
  return list;
}

Value typed_string_map(const Value& value) {
  Value map = value;
  for (auto& entry : map.edit_map()) entry.second = typed_string(entry.second);
  return map;
}

Value typed_map(const Value& value) {
  value.as_map();
  return value;
}

Value typed_integer(const Value& value) {
  return python_int(value.text()).value_or(value).with_place(value.place()).as_int();
}

Value typed_optional_bool(const Value& value) {
  if (value.is_null()) return value;
  const std::string word = lower_case(value.text());
  Value truth = python_int(word).value_or(word == "y"   ? true
                                          : word == "n" ? false
                                                        : yaml_scalar(word));
  if (truth.is_int()) truth = is_truthy(truth);
  return Value((truth.is_bool() ? truth : value).as_bool()).with_place(value.place());
}

Value typed_mode(const Value& value) {
  if (value.is_null()) return value;
  const std::string mode = value == 1   ? "RUN"
                           : value == 2 ? "MULTIRUN"
                                        : replace_all(value.text(), "RunMode.", "");
  if (mode != "RUN" && mode != "MULTIRUN") {
    value.place().fail(fmt::format("hydra.mode is RUN or MULTIRUN, not {}.", value.describe()));
  }
  return Value(mode).with_place(value.place());
}

bool uses_plugin(const Value& hydra, const std::string& group) {
  const Value* choices = hydra.find("runtime.choices");
  const Value* choice = choices ? choices->child("hydra/" + group) : nullptr;
  return choice && choice->is_string() && *choice != "basic";
}

}  // namespace

void check_hydra_keys(const Value& root, const Value& schema) {
  const Value& hydra = hydra_node(root);
  for (const char* path : {"", "run", "sweep", "help", "hydra_help", "overrides", "job",
                           "job.config", "job.config.override_dirname", "runtime"}) {
    const Value* node = hydra.find(path);
    if (!node || !is_settled(*node)) continue;
    const Value& known = schema.at(path);
    for (const auto& [key, value] : node->as_map()) {
      if (known.child(key.text())) continue;
      key.place().fail(fmt::format(
          "Hydra has no setting '{}.{}'.{} It has {} there.", join_path("hydra", path, '.'),
          key.text(), did_you_mean(key.text(), known.keys()), join(known.keys(), ", ")));
    }
  }
}

void check_hydra_types(Value& root) {
  using Field = std::pair<const char*, Value (*)(const Value&)>;
  for (const auto& [path, typed] : std::initializer_list<Field>{
           {"mode", typed_mode},
           {"searchpath", typed_strings},
           {"run", typed_map},
           {"run.dir", typed_string},
           {"sweep", typed_map},
           {"sweep.dir", typed_string},
           {"sweep.subdir", typed_string},
           {"hydra_logging", typed_map},
           {"job_logging", typed_map},
           {"callbacks", typed_map},
           {"output_subdir", typed_optional_string},
           {"job", typed_map},
           {"job.name", typed_string},
           {"job.chdir", typed_optional_bool},
           {"job.id", typed_string},
           {"job.num", typed_integer},
           {"job.env_set", typed_string_map},
           {"job.env_copy", typed_strings},
           {"job.config.override_dirname.kv_sep", typed_string},
           {"job.config.override_dirname.item_sep", typed_string},
           {"job.config.override_dirname.exclude_keys", typed_strings},
       }) {
    const Value* value = hydra_node(root).find(path);
    if (!value || !is_settled(*value)) continue;
    Value converted = typed(*value);
    if (typed != typed_map && converted != *value)
      root.edit_child("hydra")->set(path, std::move(converted));
  }
}

void record_overrides(Value& root, const std::vector<Override>& overrides) {
  Value& hydra = *root.edit_child("hydra");
  const Value format = hydra.at("job.config.override_dirname");
  const Value::List& excluded = format.at("exclude_keys").as_list();
  Value::List of_task;
  Value::List of_hydra;
  std::vector<std::string> named;
  for (const Override& override : overrides) {
    if (override.is_under("xrun")) continue;
    (override.is_under("hydra") ? of_hydra : of_task).emplace_back(override.line);
    if (!override.is_under("hydra") && std::ranges::count(excluded, Value(override.key)) == 0) {
      named.push_back(override.line);
    }
  }
  std::ranges::sort(named);
  hydra.set("overrides.hydra", Value(std::move(of_hydra)));
  hydra.set("overrides.task", Value(std::move(of_task)));
  hydra.set("job.override_dirname", replace_all(join(named, format.at("item_sep").text()), "=",
                                                format.at("kv_sep").text()));
}

std::vector<Notice> unhonoured_settings(const Value& hydra) {
  std::vector<Notice> notices;
  const auto is_set = [&](const char* path) {
    const Value* value = hydra.find(path);
    return value && is_truthy(*value) && !value->place().text().starts_with(builtin_prefix);
  };
  if (is_set("run.dir") || is_set("sweep.dir") || is_set("sweep.subdir")) {
    notices.push_back(
        {"hydra.run.dir and hydra.sweep.* are not used: each job gets its own "
         "directory under xrun.root."});
  }
  const auto for_scripts = [&](std::string_view setting, std::string_view own) {
    notices.push_back({.text = fmt::format("hydra.{} affects only a Hydra script. For "
                                           "any other program, set xrun.launcher.{}.",
                                           setting, own),
                       .spares_hydra_scripts = true});
  };
  if (is_set("job.chdir")) for_scripts("job.chdir", "workdir");
  const Value* variables = hydra.find("job.env_set");
  if (variables && is_truthy(*variables)) for_scripts("job.env_set", "env");
  if (is_set("job.env_copy"))
    notices.push_back({"hydra.job.env_copy is not used. Set xrun.launcher.env."});
  return notices;
}

bool is_open_key(const Override& override, const Value& root) {
  if (override.is_under("xrun") || override.is_under("hydra.sweeper.params")) return true;
  return (override.is_under("hydra.launcher") && uses_plugin(hydra_node(root), "launcher")) ||
         (override.is_under("hydra.sweeper") && uses_plugin(hydra_node(root), "sweeper"));
}

std::string short_form(const Override& override) {
  for (const char* word : {"launcher", "sweeper"}) {
    if (override.is_under(word)) return word;
  }
  return "";
}

void spell_out(Override& override) {
  const bool is_value = contains(override.key, ".") || override.element.value.is_map();
  const std::string prefix = is_value ? "xrun." : "xrun/";
  override.line.insert(override.line.find(override.key), prefix);
  override.key.insert(0, prefix);
}

}  // namespace xrun::config
