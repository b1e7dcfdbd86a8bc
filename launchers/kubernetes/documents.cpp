#include "launchers/kubernetes/documents.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

config::Value from_document(const Json& json) {
  using config::Value;
  if (json.is_object()) {
    Value::Map entries;
    for (const auto& [key, item] : json.items()) entries.emplace_back(key, from_document(item));
    return Value(std::move(entries));
  }
  if (json.is_array()) {
    Value::List items;
    for (const Json& item : json) items.push_back(from_document(item));
    return Value(std::move(items));
  }
  if (json.is_string()) return json.get<std::string>();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  return json.is_null() ? Value() : Value(json.get<double>());
}

void overlay_items(Json& target, const Json& patch) {
  // A patch's items do not merge with each other: one volume may be mounted twice.
  const auto own = static_cast<std::ptrdiff_t>(target.size());
  for (const Json& item : patch) {
    const std::string name = text_at(item, "/name");
    const auto end = target.begin() + own;
    const auto same = std::find_if(target.begin(), end, [&](const Json& other) {
      return !name.empty() && text_at(other, "/name") == name;
    });
    same == end ? target.push_back(item) : overlay(*same, item);
  }
}

}  // namespace

Json to_document(const config::Value& value) { return Json::parse(config::to_json(value)); }

std::string to_yaml_stream(const Json& objects) {
  std::string text;
  for (const Json& object : objects) text += "---\n" + config::to_yaml(from_document(object));
  return text;
}

void overlay(Json& target, const Json& patch) {
  if (target.is_object() && patch.is_object()) {
    for (const auto& [key, item] : patch.items()) {
      if (item.is_null()) {
        target.erase(key);
      } else {
        overlay(target[key], item);
      }
    }
  } else if (target.is_array() && patch.is_array() &&
             std::ranges::all_of(patch.get_ref<const Json::array_t&>(), &Json::is_object)) {
    overlay_items(target, patch);
  } else {
    target = patch;
  }
}

const Json& part_at(const Json& object, const char* pointer) {
  static const Json nothing;
  const Json::json_pointer place(pointer);
  return object.contains(place) ? object.at(place) : nothing;
}

std::string text_at(const Json& object, const char* pointer) {
  const Json& part = part_at(object, pointer);
  return part.is_string() ? part.get<std::string>() : "";
}

}  // namespace xrun::launchers::kubernetes
