#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "xrun/config/value.hpp"

// Kubernetes objects as trees.
namespace xrun::launchers::kubernetes {

using Json = nlohmann::ordered_json;

Json to_document(const config::Value& value);
// One YAML document for each object of a list.
std::string to_yaml_stream(const Json& objects);

// Merges what a user wrote into an object. Maps merge, and null removes a key. In a list of maps,
// an item merges into the one that has its name, or else is added. Anything else replaces.
void overlay(Json& target, const Json& patch);

// The part at a JSON pointer such as "/status/phase", or null. A list that is null has no items.
const Json& part_at(const Json& object, const char* pointer);
// "" unless that part is a string.
std::string text_at(const Json& object, const char* pointer);

}  // namespace xrun::launchers::kubernetes
