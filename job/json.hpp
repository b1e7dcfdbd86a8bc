#pragma once

// This header converts the job's records to and from JSON. It is slow to compile, so include it
// from source files only.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "xrun/job/events.hpp"
#include "xrun/job/spec.hpp"

template <>
struct nlohmann::adl_serializer<xrun::Seconds> {
  static void to_json(ordered_json& json, xrun::Seconds value) { json = value.count(); }
  static void from_json(const ordered_json& json, xrun::Seconds& value) {
    value = xrun::Seconds(json.get<double>());
  }
};

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    json = value ? ordered_json(*value) : ordered_json();
  }
  static void from_json(const ordered_json& json, std::optional<T>& value) {
    value = json.is_null() ? std::optional<T>() : json.get<T>();
  }
};

// Reads and writes a struct as an object. A missing field keeps its default.
#define XRUN_JSON_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace xrun::job {

using Json = nlohmann::ordered_json;

// Returns the fields of both objects, in order. Json::update would copy them all.
Json joined(Json first, Json second);
// Returns one line with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_line(const Json& json);
// Parses a sweep.json or a spec, and refuses a format above `newest`.
Json parse_versioned(std::string_view text, const std::string& source, int newest = format_version);
// Calls `on_event` for each event in a file from `offset` on, skips torn and malformed lines, and
// returns the offset to go on from.
std::uint64_t read_events(const Path& file, std::uint64_t offset,
                          const std::function<void(const std::string&, const Json&)>& on_event);
// Returns an event's line: its name and the time, then the fields.
std::string event_line(std::string_view name, Json fields);

void to_json(Json& json, Status status);
void from_json(const Json& json, Status& status);
void to_json(Json& json, const RankRecord& rank);
void from_json(const Json& json, RankRecord& rank);
// An event must have all of these fields, so none has a default.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, reason, rank, host, exit_code, signal, log)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SettledConfig, config, pins)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, status, interrupted, failure)

}  // namespace xrun::job
