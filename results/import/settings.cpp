#include "results/import/settings.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "config/interpolation.hpp"
#include "config/secrets/hider.hpp"
#include "config/secrets/mask.hpp"
#include "config/stored_composition.hpp"
#include "config/yaml_objects.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::results {
namespace {

using config::Expression;
using config::Value;

// A resolver whose name starts so does not exist, so a value that needs it keeps its text.
constexpr std::string_view past_prefix = "of_the_past.";

// Returns an empty map if there is no such file, or nothing in it.
Value read_yaml(const Path& file) {
  Value document = config::parse_python_yaml(read_file(file).value_or(""), file.string());
  if (document.is_null()) return Value(Value::Map());
  if (!document.is_container()) document.place().fail("this is no config.");
  return document;
}

// Renames the resolvers that would answer with today's values. Says whether there was any.
bool disable_resolvers(Expression& expression) {
  bool has_any = false;
  for (Expression& part : expression.parts) has_any |= disable_resolvers(part);
  if (expression.kind != Expression::Kind::call) return has_any;
  Value& name = expression.parts.front().value;
  if (name != "oc.env" && name != "now") return has_any;
  name = std::string(past_prefix) + name.as_string();
  return true;
}

Value without_todays_values(const Value& tree) {
  return config::map_interpolations(tree, [](const Value& text) {
    Expression expression = config::parse_interpolation(text.as_string(), text.place());
    return disable_resolvers(expression) ? config::frozen_value(expression) : text;
  });
}

// A frozen text has `\${` for `${`. No job will resolve these, so they are stored as they read.
Value as_it_reads(const Value& frozen) {
  return config::map_interpolations(frozen, [](const Value& text) {
    return replace_all(replace_all(text.as_string(), "\\${", "${"), past_prefix, "");
  });
}

Value resolved_as_it_was(const Value& config, const Value& hydra, const Path& folder) {
  const config::Composition composition{without_todays_values(config), without_todays_values(hydra),
                                        Value(Value::Map())};
  const Value* mode = hydra.child("mode");
  const config::JobFacts facts{.output_dir = folder, .multirun = mode && *mode == "MULTIRUN"};
  return config::Resolver(composition, facts).frozen_config_where_possible();
}

void read_hydras(const job::ForeignRun& run, ForeignSettings& settings) {
  auto hider = config::SecretHider::for_display();
  const Value own = read_yaml(run.settings / "hydra.yaml");
  const Value hydra = own.child("hydra") ? own.at("hydra") : Value(Value::Map());
  if (const Value* number = hydra.find("job.num")) settings.number = parse_index(number->text());
  // Secrets are masked before other values can refer to them, and again where parts have met.
  Value config = hider.hide_config(read_yaml(run.settings / "config.yaml"));
  if (config::holds_interpolation(config))
    config = as_it_reads(hider.hide_config(resolved_as_it_was(config, hydra, run.folder)));
  settings.config = to_yaml(config);

  const Value lines = read_yaml(run.settings / "overrides.yaml");
  std::vector<std::string> overrides;
  if (lines != Value(Value::Map())) {
    for (const Value& line : lines.as_list()) overrides.push_back(line.text());
  }
  const Value* choices = hydra.find("runtime.choices");
  settings.overrides = hider.hide_overrides(std::move(overrides), choices ? *choices : Value());
  if (choices == nullptr) return;
  const Value none{Value::Map()};
  const Value runtime(Value::Map{{"runtime", Value(Value::Map{{"choices", *choices}})}});
  settings.composition = config::CompositionWriter().write({none, runtime, none});
}

// LightningCLI's config.yaml has all settings, and hparams.yaml those that the model has saved.
void read_lightnings(const job::ForeignRun& run, ForeignSettings& settings) {
  Value config = read_yaml(run.settings / "config.yaml");
  const Value saved = read_yaml(run.settings / "hparams.yaml");
  for (const auto& [key, value] : saved.as_map()) {
    if (!config.child(key.text())) config.put(key, value);
  }
  const Value frozen = config::map_interpolations(
      config, [](const Value& text) { return config::escape_interpolations(text.as_string()); });
  settings.config = to_yaml(as_it_reads(config::SecretHider::for_display().hide_config(frozen)));
}

}  // namespace

ForeignSettings read_foreign_settings(const job::ForeignRun& run) {
  ForeignSettings settings;
  try {
    (run.tool == job::ForeignRun::Tool::hydra ? read_hydras : read_lightnings)(run, settings);
  } catch (const Error& error) {
    // The lines after the first quote the file.
    const std::string reason = split(error.what(), '\n').front();
    settings.problem = fmt::format(
        "{} unknown: {}", settings.config == "{}\n" ? "its config is" : "its overrides are",
        config::Mask().apply(reason, config::TextKind::source));
  }
  return settings;
}

// This looks at the lines as Hydra writes them, since a search asks it of every run.
bool is_projects_folder(const job::ForeignRun& run) try {
  const std::string text = read_file(run.settings / "hydra.yaml").value_or("");
  const auto value_of = [&](std::string_view key) {
    const std::size_t start = text.find(key);
    if (start == std::string::npos) return std::string();
    return text.substr(start + key.size(),
                       text.find('\n', start + key.size()) - start - key.size());
  };
  const std::string output = value_of("\n    output_dir: ");
  return output.empty() ? value_of("\n  run:\n    dir: ") == "."
                        : output == value_of("\n    cwd: ");
} catch (const Error&) {
  return false;
}

}  // namespace xrun::results
