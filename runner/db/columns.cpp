#include "runner/db/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "config/error.hpp"
#include "config/text.hpp"
#include "job/json.hpp"

namespace xrun::runner {
namespace {

using config::Value;

constexpr std::array<std::pair<Column::Kind, std::string_view>, 3> summary_functions{
    {{Column::Kind::last, "last("}, {Column::Kind::min, "min("}, {Column::Kind::max, "max("}}};
constexpr std::string_view config_prefix = "config.";

std::string_view without_backticks(std::string_view text) {
  text = config::trim(text);
  const bool is_quoted = text.size() > 1 && text.starts_with('`') && text.ends_with('`');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::optional<Column> find_plain(const Catalog& catalog, const std::string& name) {
  if (std::ranges::count(field_names(), name) > 0) return {{Column::Kind::field, name}};
  if (std::ranges::binary_search(catalog.config_keys, name)) return {{Column::Kind::config, name}};
  if (std::ranges::binary_search(catalog.metrics, name)) return {{Column::Kind::last, name}};
  return std::nullopt;
}

[[noreturn]] void refuse_key(const Catalog& catalog, const std::string& name) {
  std::vector<std::string> known(field_names().begin(), field_names().end());
  known.insert(known.end(), catalog.metrics.begin(), catalog.metrics.end());
  for (const std::string& key : catalog.config_keys) {
    known.insert(known.end(), {key, key.substr(key.rfind('.') + 1)});
  }
  throw UsageError(fmt::format("no run has a config key or metric '{}'.{}",
                               config::abbreviate(name), did_you_mean(name, known)));
}

// As an override would spell it.
std::string compact_text(const job::Json& json) {
  if (json.is_string()) return json.get<std::string>();
  if (!json.is_structured()) return json.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : json.items()) {
    items.push_back((json.is_object() ? key + ':' : "") + compact_text(item));
  }
  return json.is_array() ? '[' + config::join(items, ",") + ']'
                         : '{' + config::join(items, ",") + '}';
}

Value config_leaf(const job::Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return Value::integer(json.dump());
  if (json.is_number()) return json.get<double>();
  const std::string text = compact_text(json);
  const bool is_number = text == "NaN" || text == "Infinity" || text == "-Infinity";
  return is_number ? Value(std::stod(text)) : Value(text);
}

void add_config(std::map<Column, Value>& values, const job::Json& node, const std::string& path) {
  for (const auto& [key, item] : node.items()) {
    std::string name = config::join_path(path, key, '.');
    if (item.is_object() && !item.empty()) {
      add_config(values, item, name);
    } else {
      values[{Column::Kind::config, std::move(name)}] = config_leaf(item);
    }
  }
}

template <typename T>
Value or_null(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

Value or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

struct FieldReader {
  std::string_view name;
  Value (*read)(const Run&);
};

constexpr auto field_readers = std::to_array<FieldReader>({
    {"id", [](const Run& run) { return Value(run.id); }},
    {"run", [](const Run& run) { return Value(run.name()); }},
    {"sweep", [](const Run& run) { return Value(run.sweep); }},
    {"index", [](const Run& run) { return Value(run.index); }},
    {"status", [](const Run& run) { return Value(std::string(job::status_name(run.status))); }},
    {"launcher", [](const Run& run) { return Value(run.launcher); }},
    {"attempts", [](const Run& run) { return Value(run.attempts); }},
    {"exit_code", [](const Run& run) { return or_null(run.exit_code); }},
    {"started", [](const Run& run) { return or_null(run.started); }},
    {"ended", [](const Run& run) { return or_null(run.ended); }},
    {"duration",
     [](const Run& run) {
       return run.started && run.ended ? Value(*run.ended - *run.started) : Value();
     }},
    {"host", [](const Run& run) { return run.ranks.empty() ? Value() : run.ranks.front().host; }},
    {"commit", [](const Run& run) { return or_null(run.commit); }},
    {"overrides", [](const Run& run) { return or_null(config::join(run.overrides, " ")); }},
    {"tags", [](const Run& run) { return or_null(config::join(run.tags, ",")); }},
    {"note", [](const Run& run) { return or_null(run.note); }},
});

std::string key_of_override(const std::string& override) {
  const std::size_t start = std::min(override.find_first_not_of("+~"), override.size());
  return override.substr(start, override.find('=') - start);
}

}  // namespace

std::span<const std::string_view> field_names() {
  static constexpr auto names = [] {
    std::array<std::string_view, field_readers.size()> all;
    std::ranges::transform(field_readers, all.begin(), &FieldReader::name);
    return all;
  }();
  return names;
}

Column Catalog::find(std::string_view text) const {
  const std::string name(without_backticks(text));
  if (auto column = find_plain(*this, name)) return *column;
  for (const auto& [kind, opening] : summary_functions) {
    if (!name.starts_with(opening) || !name.ends_with(')')) continue;
    const std::string metric(without_backticks(
        std::string_view(name).substr(opening.size(), name.size() - opening.size() - 1)));
    if (std::ranges::binary_search(metrics, metric)) return {kind, metric};
    throw UsageError(fmt::format("no run has a metric '{}'.{}", config::abbreviate(metric),
                                 did_you_mean(metric, metrics)));
  }
  std::vector<std::string> longer;
  for (const std::string& key : config_keys) {
    if (name == std::string(config_prefix) + key) return {Column::Kind::config, key};
    if (key.ends_with('.' + name)) longer.push_back(key);
  }
  if (longer.empty()) refuse_key(*this, name);
  if (longer.size() == 1) return {Column::Kind::config, longer.front()};
  throw UsageError(
      fmt::format("'{}' may mean {}. Give the whole key.", name, fmt::join(longer, " or ")));
}

std::string Catalog::title(const Column& column) const {
  if (find_plain(*this, column.name) == column) return column.name;
  for (const auto& [kind, opening] : summary_functions) {
    if (kind == column.kind) return fmt::format("{}{})", opening, column.name);
  }
  return std::string(config_prefix) + column.name;
}

RunValues::RunValues(const Run& run) {
  for (const auto& [name, read] : field_readers) {
    values_[{Column::Kind::field, std::string(name)}] = read(run);
  }
  const job::Json tree = job::Json::parse(run.config, nullptr, false);
  if (tree.is_structured()) add_config(values_, tree, "");
  for (const auto& [name, summary] : run.summaries) {
    values_[{Column::Kind::last, name}] = summary.last;
    values_[{Column::Kind::min, name}] = summary.min;
    values_[{Column::Kind::max, name}] = summary.max;
  }
}

const Value& RunValues::operator[](const Column& column) const {
  static const Value null;
  const auto found = values_.find(column);
  return found == values_.end() ? null : found->second;
}

bool is_rankable(const Value& value) {
  return !value.is_null() && !(value.is_real() && std::isnan(value.as_double()));
}

std::weak_ordering compare_values(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) {
    const bool are_small_ints = a.is_int() && b.is_int() && !a.is_big_int() && !b.is_big_int();
    if (are_small_ints) return a.as_int() <=> b.as_int();
    return std::weak_order(a.as_double(), b.as_double());
  }
  if (a.kind() != b.kind()) return a.kind() <=> b.kind();
  return a.is_string() ? a.as_string() <=> b.as_string() : a.text() <=> b.text();
}

std::weak_ordering rank_values(const Value& a, const Value& b, bool descends) {
  const bool ranks_a = is_rankable(a);
  const bool ranks_b = is_rankable(b);
  if (!ranks_a || !ranks_b) {
    return std::pair(!ranks_a, a.is_null()) <=> std::pair(!ranks_b, b.is_null());
  }
  return descends ? compare_values(b, a) : compare_values(a, b);
}

std::vector<Column> differing_keys(std::span<const Run> runs) {
  if (runs.empty()) return {};
  const RunValues first(runs.front());
  std::set<Column> differing;
  std::set<std::string> overridden;
  for (const Run& run : runs) {
    const RunValues values(run);
    for (const RunValues* side : {&first, &values}) {
      for (const auto& [column, value] : side->all()) {
        if (column.kind == Column::Kind::config && first[column] != values[column]) {
          differing.insert(column);
        }
      }
    }
    for (const std::string& override : run.overrides) overridden.insert(key_of_override(override));
  }
  std::vector<Column> columns(differing.begin(), differing.end());
  std::ranges::stable_partition(
      columns, [&](const Column& column) { return overridden.contains(column.name); });
  return columns;
}

std::vector<std::string> main_metrics(std::vector<std::string> names, std::size_t count) {
  using config::contains;
  std::erase_if(names,
                [](const std::string& name) { return name == "progress" || name == "epoch"; });
  const auto order = [](const std::string& name) {
    const int phase = name.starts_with("test") ? 0 : name.starts_with("val") ? 1 : 2;
    const bool is_speed = contains(name, "per_sec") || contains(name, "lr");
    return std::tuple(is_speed, phase, contains(name, "loss"), name);
  };
  std::ranges::sort(names, {}, order);
  names.resize(std::min(names.size(), count));
  return names;
}

std::vector<Column> main_metric_columns(std::span<const Run> runs, std::size_t count) {
  std::set<std::string> names;
  for (const Run& run : runs) {
    for (const auto& [name, value] : run.metrics) names.insert(name);
  }
  std::vector<Column> columns;
  for (std::string& name : main_metrics({names.begin(), names.end()}, count)) {
    columns.push_back({Column::Kind::last, std::move(name)});
  }
  return columns;
}

}  // namespace xrun::runner
