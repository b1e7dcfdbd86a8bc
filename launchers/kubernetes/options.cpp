#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "launchers/kubernetes/manifests.hpp"
#include "launchers/settings.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

using config::Value;

bool is_label_value(std::string_view text) {
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c); };
  const auto is_allowed = [&](char c) { return is_plain(c) || is_one_of(c, "-_."); };
  return text.empty() || (text.size() <= 63 && is_plain(text.front()) && is_plain(text.back()) &&
                          std::ranges::all_of(text, is_allowed));
}

struct Setting {
  std::string key;
  const Value& value;
  Options& to;

  Setting part(const std::string& name, const Value& item) const {
    return {key + "." + name, item, to};
  }
  std::string text() const { return text_setting(key, value); }

  Kind kind() const {
    if (text() == "job") return Kind::job;
    if (text() == "pytorchjob") return Kind::pytorchjob;
    if (text() != "trainjob") refuse_setting(key, value, "job, pytorchjob or trainjob");
    return Kind::trainjob;
  }

  std::optional<Value> driver_job() const {
    if (value.is_bool()) return value.as_bool() ? std::optional(Value(Value::Map())) : std::nullopt;
    if (!value.is_map()) refuse_setting(key, value, "true, false or a map of settings for its pod");
    for (const auto& [name, item] : value.as_map()) {
      constexpr std::string_view known =
          "image xrun xrun_image service_account node_selector tolerations queue pod container";
      if (!is_among(name.text(), known))
        item.place().fail(fmt::format("{} takes only {}, and not {}", key,
                                      replace_all(known, " ", ", "), name.text()));
    }
    return value;
  }

  Options::Names names() const {
    if (!value.is_list()) return {text()};
    Options::Names all;
    for (const Value& item : value.as_list()) all.push_back(text_setting(key, item));
    return all;
  }

  Options::Names paths() const {
    Options::Names all = names();
    if (!std::ranges::all_of(all, [](const std::string& path) { return path.starts_with('/'); })) {
      refuse_setting(key, value, "a list of absolute paths");
    }
    return all;
  }

  std::string label() const {
    if (value.is_bool()) return value.as_bool() ? "true" : "false";
    if (!is_label_value(text())) {
      refuse_setting(key, value,
                     "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each "
                     "end");
    }
    return text();
  }

  Options::Labels labels() const {
    if (!value.is_map()) refuse_setting(key, value, "a map of labels to values");
    Options::Labels all;
    for (const auto& [name, item] : value.as_map()) {
      if (!item.is_null()) all[name.text()] = part(name.text(), item).label();
    }
    return all;
  }

  // Free YAML goes into a manifest that anybody may read, so it can hold no secret.
  Value literal() const {
    Value copy = value;
    if (value.is_string()) return text();
    if (value.is_list()) {
      for (Value& item : copy.edit_list()) item = Setting{key, item, to}.literal();
    } else if (value.is_map()) {
      for (auto& [name, item] : copy.edit_map()) item = part(name.text(), item).literal();
    }
    return copy;
  }

  Value free_map() const {
    if (!value.is_map()) refuse_setting(key, value, "a map");
    return literal();
  }

  Value free_maps() const {
    if (!value.is_list() || !std::ranges::all_of(value.as_list(), &Value::is_map)) {
      refuse_setting(key, value, "a list of maps, such as [{key: gpu, operator: Exists}]");
    }
    return literal();
  }
};

const std::map<std::string, void (*)(const Setting&)>& readers() {
  static const std::map<std::string, void (*)(const Setting&)> all = {
      {"kind", [](const Setting& g) { g.to.kind = g.kind(); }},
      {"runtime", [](const Setting& g) { g.to.runtime = g.text(); }},
      {"pack", [](const Setting& g) { g.to.pack = whole_setting(g.key, g.value, 1); }},
      {"upload", [](const Setting& g) { g.to.upload = flag_setting(g.key, g.value); }},
      {"driver_job", [](const Setting& g) { g.to.driver_job = g.driver_job(); }},
      {"context", [](const Setting& g) { g.to.context = g.text(); }},
      {"namespace", [](const Setting& g) { g.to.name_space = g.text(); }},
      {"image", [](const Setting& g) { g.to.image = g.text(); }},
      {"xrun", [](const Setting& g) { g.to.xrun = g.text(); }},
      {"xrun_image", [](const Setting& g) { g.to.xrun_image = g.text(); }},
      {"claim", [](const Setting& g) { g.to.claim = g.text(); }},
      {"host_paths", [](const Setting& g) { g.to.host_paths = g.paths(); }},
      {"service_account", [](const Setting& g) { g.to.service_account = g.text(); }},
      {"node_selector", [](const Setting& g) { g.to.node_selector = g.labels(); }},
      {"tolerations", [](const Setting& g) { g.to.tolerations = g.free_maps(); }},
      {"image_pull_secrets", [](const Setting& g) { g.to.image_pull_secrets = g.names(); }},
      {"labels", [](const Setting& g) { g.to.labels = g.labels(); }},
      {"queue", [](const Setting& g) { g.to.queue = g.label(); }},
      {"gpu_resource", [](const Setting& g) { g.to.gpu_resource = g.text(); }},
      {"ttl", [](const Setting& g) { g.to.ttl = duration_setting(g.key, g.value); }},
      {"pod", [](const Setting& g) { g.to.pod = g.free_map(); }},
      {"container", [](const Setting& g) { g.to.container = g.free_map(); }},
  };
  return all;
}

}  // namespace

Options::Names Options::keys() {
  Names names;
  for (const auto& [name, read] : readers()) names.push_back(name);
  return names;
}

Options Options::parse(const Value& frozen) {
  Options options;
  for (const auto& [name, read] : readers()) {
    if (const Value* value = frozen.child(name)) read({"launcher." + name, *value, options});
  }
  if (options.image.empty()) {
    throw UsageError(
        "a job on Kubernetes needs an image. Add launcher.image=IMAGE, and, if xrun is not in that "
        "image, launcher.xrun_image=IMAGE.");
  }
  if (options.claim.empty() && (options.pack > 1 || options.driver_job)) {
    throw UsageError(
        fmt::format("launcher.{} keeps its state on a volume. Add launcher.claim=CLAIM.",
                    options.pack > 1 ? "pack" : "driver_job"));
  }
  if (options.pack > 1 && options.kind != Kind::job)
    throw UsageError("launcher.pack needs launcher.kind=job");
  return options;
}

Options Options::of(const job::JobSpec& spec) {
  return parse(config::parse_config(spec.launcher_options, "the spec of job " + spec.name()));
}

}  // namespace xrun::launchers::kubernetes
