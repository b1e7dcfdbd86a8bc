#include "job/json.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/units.hpp"
#include "xrun/error.hpp"

namespace xrun::job {

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json parse_versioned(std::string_view text, const std::string& source, int newest) {
  Json json = Json::parse(text, nullptr, false);
  if (!json.is_object() || !json["format"].is_number_integer()) {
    throw Error(source + " is damaged, or xrun did not write it");
  }
  if (const int format = json["format"]; format > newest) {
    throw Error(fmt::format("{} has format {}, and xrun {} reads up to format {}. Upgrade xrun.",
                            source, format, xrun_version(), newest));
  }
  return json;
}

std::uint64_t read_events(const Path& file, std::uint64_t offset,
                          const std::function<void(const std::string&, const Json&)>& on_event) {
  return read_lines(file, offset, [&](std::string_view line) {
    try {
      const Json event = Json::parse(line);
      on_event(event.at("event"), event);
    } catch (const Json::exception&) {
      return;  // a writer that was killed has left a torn line
    }
  });
}

Json joined(Json first, Json second) {
  for (auto& [key, value] : second.get_ref<Json::object_t&>()) first[key] = std::move(value);
  return first;
}

std::string event_line(std::string_view name, Json fields) {
  return to_line(joined({{"event", name}, {"time", wall_time()}}, std::move(fields)));
}

void to_json(Json& json, Status status) { json = status_name(status); }

void from_json(const Json& json, Status& status) {
  status = parse_status(json.get<std::string>()).value_or(Status::lost);
}

void to_json(Json& json, const RankRecord& rank) {
  json = {{"rank", rank.rank},
          {"host", rank.host},
          {"exit_code", rank.exit_code},
          {"signal", rank.signal}};
  if (!rank.python_start.empty()) json["python_start"] = rank.python_start;
  const Json report = Json::parse(rank.report, nullptr, false);
  if (!report.is_object()) return;
  for (const auto& [key, value] : report.items()) {
    if (key != "event" && key != "time") json.emplace(key, Json(value));
  }
}

void from_json(const Json& json, RankRecord& rank) {
  json.at("rank").get_to(rank.rank);
  json.at("host").get_to(rank.host);
  json.at("exit_code").get_to(rank.exit_code);
  json.at("signal").get_to(rank.signal);
  Json report = json;
  if (const Json start = json.value("python_start", Json()); start.is_string())
    rank.python_start = start;
  for (const char* key : {"event", "time", "rank", "host", "exit_code", "signal", "python_start"})
    report.erase(key);
  rank.report = report.dump();
}

}  // namespace xrun::job
