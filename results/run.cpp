#include "results/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "job/json.hpp"
#include "results/disk_size.hpp"
#include "xrun/config/json.hpp"

namespace xrun::results {
namespace {

using config::Value;

std::string json_text(const job::Json& json) {
  return json.dump(-1, ' ', false, job::Json::error_handler_t::replace);
}

// A column of the index holds a number or text as it is, and anything else as JSON.
template <typename T>
Value to_cell(const T& member) {
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, double>) {
    return member;
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return std::string(member);
  } else {
    return json_text(member);
  }
}

template <typename T>
void from_cell(const Value& cell, T& member) {
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, double>) {
    member = static_cast<T>(cell.as_double());
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    member = cell.as_string();
  } else {
    job::Json::parse(cell.as_string()).get_to(member);
  }
}

// The summaries are a list of lists, since the JSON library finds an object's keys one by one. JSON
// has no NaN, so it is null. An infinity is text that overflows to one, which the view `metrics`
// relies on.
Value to_cell(const MetricSummaries& summaries) {
  const auto number = [](double value) {
    return std::isinf(value) ? job::Json(value > 0 ? "9e999" : "-9e999") : job::Json(value);
  };
  job::Json all = job::Json::array();
  for (const auto& [name, each] : summaries) {
    all.push_back(job::Json::array({name, number(each.last), number(each.min), number(each.max),
                                    each.last_step, each.min_step, each.max_step, each.repeats}));
  }
  return json_text(all);
}

void from_cell(const Value& cell, MetricSummaries& summaries) {
  const auto number = [](const job::Json& value) {
    if (value.is_string()) return std::strtod(value.get<std::string>().c_str(), nullptr);
    return value.is_null() ? double{NAN} : value.get<double>();
  };
  for (const job::Json& each : job::Json::parse(cell.as_string())) {
    summaries[each.at(0)] = {number(each.at(1)), number(each.at(2)), number(each.at(3)), each.at(4),
                             each.at(5),         each.at(6),         each.at(7)};
  }
}

Value to_cell(job::Status status) { return std::string(job::status_name(status)); }

void from_cell(const Value& cell, job::Status& status) {
  status = job::parse_status(cell.as_string()).value();
}

template <typename T>
Value to_cell(const std::optional<T>& member) {
  return member ? to_cell(*member) : Value();
}

template <typename T>
void from_cell(const Value& cell, std::optional<T>& member) {
  if (!cell.is_null()) from_cell(cell, member.emplace());
}

Value null_if_empty(const Value& value) {
  return value.is_string() && value.as_string().empty() ? Value() : value;
}

template <typename T>
constexpr const char* sql_type(T Run::* /*member*/) {
  if (std::is_same_v<T, int> || std::is_same_v<T, std::optional<int>>) return "INTEGER";
  return std::is_same_v<T, double> || std::is_same_v<T, std::optional<double>> ? "REAL" : "TEXT";
}

template <auto Member>
constexpr RunField::Storage stored{
    sql_type(Member), [](const Run& run) { return to_cell(run.*Member); },
    [](Run& run, const Value& cell) { from_cell(cell, run.*Member); }};

template <auto Member>
Value as_key(const Run& run) {
  return null_if_empty(to_cell(run.*Member));
}

template <auto Member, char Separator>
Value joined(const Run& run) {
  return null_if_empty(join(run.*Member, std::string(1, Separator)));
}

template <auto Member>
std::string as_json(const Run& run) {
  return json_text(run.*Member);
}

// The usual field: it is stored, it is a key, and it is in the JSON output.
template <auto Member>
constexpr RunField plain(std::string_view name) {
  return {name, stored<Member>, as_key<Member>, as_json<Member>};
}

Value duration_of(const Run& run) {
  return run.started && run.ended ? Value(*run.ended - *run.started) : Value();
}

Value attempts_of(const Run& run) { return run.is_imported() ? Value() : Value(run.attempts); }

Value host_of(const Run& run) { return run.ranks.empty() ? Value() : run.ranks.front().host; }

std::string hosts_json(const Run& run) {
  std::vector<std::string> hosts;
  for (const job::RankRecord& rank : run.ranks) {
    if (std::ranges::count(hosts, rank.host) == 0) hosts.push_back(rank.host);
  }
  return json_text(hosts);
}

template <auto Member>
std::string text_or_null(const Run& run) {
  return config::to_json(as_key<Member>(run));
}

// The program's metrics and the system's stand apart.
template <bool OfSystem>
std::string metrics_json(const Run& run) {
  Value::Map last_values;
  for (const auto& [name, summary] : run.summaries) {
    if (job::is_system_metric(name) == OfSystem) last_values.emplace_back(name, summary.last);
  }
  return config::to_json(Value(std::move(last_values)));
}

std::string repeats_json(const Run& run) {
  Value::Map counts;
  for (const auto& [name, summary] : run.summaries) {
    if (summary.repeats > 1) counts.emplace_back(name, summary.repeats);
  }
  return config::to_json(Value(std::move(counts)));
}

constexpr auto fields = std::to_array<RunField>({
    plain<&Run::id>("id"),
    {.name = "run", .key = [](const Run& run) { return Value(run.name()); }},
    plain<&Run::sweep>("sweep"),
    plain<&Run::index>("index"),
    plain<&Run::status>("status"),
    plain<&Run::launcher>("launcher"),
    {.name = "dir", .storage = stored<&Run::dir>, .json = as_json<&Run::dir>},
    {"overrides", stored<&Run::overrides>, joined<&Run::overrides, ' '>, as_json<&Run::overrides>},
    {"attempts", stored<&Run::attempts>, attempts_of,
     [](const Run& run) { return config::to_json(attempts_of(run)); }},
    plain<&Run::exit_code>("exit_code"),
    plain<&Run::started>("started"),
    plain<&Run::ended>("ended"),
    {.name = "duration", .key = duration_of},
    {.name = "host", .key = host_of},
    {"tags", stored<&Run::tags>, joined<&Run::tags, ','>, as_json<&Run::tags>},
    plain<&Run::note>("note"),
    {"sweep_name", stored<&Run::sweep_name>, as_key<&Run::sweep_name>,
     text_or_null<&Run::sweep_name>},
    {"parent", stored<&Run::parent>, as_key<&Run::parent>, text_or_null<&Run::parent>},
    {"commit", stored<&Run::commit>, as_key<&Run::commit>, text_or_null<&Run::commit>, true},
    {.name = "hosts", .json = hosts_json, .is_detail = true},
    {.name = "size",
     .json = [](const Run& run) { return std::to_string(size_of_tree(run.dir)); },
     .is_detail = true},
    {"ranks", stored<&Run::ranks>, nullptr, as_json<&Run::ranks>, true},
    {"failure", stored<&Run::failure>, nullptr, as_json<&Run::failure>, true},
    {"fingerprint", stored<&Run::fingerprint>},
    {"is_local", stored<&Run::is_local>},
    {"swept", stored<&Run::swept>},
    {"choices", stored<&Run::choices>},
    {"summaries", stored<&Run::summaries>},
    {"config", stored<&Run::config>, nullptr, [](const Run& run) { return run.config; }},
    {.name = "metrics", .json = metrics_json<false>},
    {.name = "system", .json = metrics_json<true>},
    {.name = "repeats", .json = repeats_json},
    {"notices", stored<&Run::notices>, joined<&Run::notices, ';'>, as_json<&Run::notices>},
});

}  // namespace

std::span<const RunField> run_fields() { return fields; }

std::string field_columns(bool with_types) {
  std::vector<std::string> columns;
  for (const RunField& field : fields) {
    if (field.storage.save == nullptr) continue;
    columns.push_back(fmt::format("[{}] {}", field.name, with_types ? field.storage.type : ""));
  }
  return join(columns, ", ");
}

std::string to_json_line(const Run& run, bool with_details) {
  std::vector<std::string> members;
  for (const RunField& field : fields) {
    if (field.json == nullptr || (field.is_detail && !with_details)) continue;
    members.push_back(fmt::format("\"{}\":{}", field.name, field.json(run)));
  }
  return '{' + join(members, ",") + "}\n";
}

}  // namespace xrun::results
