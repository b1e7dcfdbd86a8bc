#include "results/run_values.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "job/json.hpp"
#include "xrun/config/override.hpp"

namespace xrun::results {
namespace {

using config::Value;

// JSON has these as strings.
bool is_odd_number(const std::string& text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

// As an override would spell it.
std::string compact_text(const job::Json& json) {
  if (json.is_string()) {
    const auto text = json.get<std::string>();
    return is_odd_number(text) ? text : config::Element::of(text).text;
  }
  if (!json.is_structured()) return json.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : json.items()) {
    items.push_back((json.is_object() ? key + ':' : "") + compact_text(item));
  }
  return json.is_array() ? '[' + join(items, ",") + ']' : '{' + join(items, ",") + '}';
}

Value config_leaf(const job::Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return Value::integer(json.dump());
  if (json.is_number()) return json.get<double>();
  const std::string text = json.is_string() ? json.get<std::string>() : compact_text(json);
  return is_odd_number(text) ? Value(std::stod(text)) : Value(text);
}

void add_config(std::map<Column, Value>& values, const job::Json& node, const std::string& path) {
  for (const auto& [key, item] : node.items()) {
    std::string name = join_path(path, key, '.');
    if (item.is_object() && !item.empty()) {
      add_config(values, item, name);
    } else {
      values[{Column::Kind::config, std::move(name)}] = config_leaf(item);
    }
  }
}

}  // namespace

RunValues::RunValues(const Run& run) {
  std::map<Column, Value> values;
  for (const std::string_view name : field_names()) {
    values[{Column::Kind::field, std::string(name)}] = field_of(run, name);
  }
  const job::Json tree = job::Json::parse(run.config, nullptr, false);
  if (tree.is_structured()) add_config(values, tree, "");
  for (const auto& [name, summary] : run.summaries) {
    values[{Column::Kind::last, name}] = summary.last;
    values[{Column::Kind::min, name}] = summary.min;
    values[{Column::Kind::max, name}] = summary.max;
  }
  for (const auto& [column, value] : values) {
    starts_.push_back(bytes_.size());
    bytes_ += StoredValue::encode(column.key());
    bytes_ += StoredValue::encode(value);
  }
}

RunValues RunValues::from_bytes(std::string bytes) {
  RunValues values;
  values.bytes_ = std::move(bytes);
  for (std::string_view rest = values.bytes_; !rest.empty();) {
    values.starts_.push_back(values.bytes_.size() - rest.size());
    if (StoredValue::take(rest).text().empty()) sqlite::throw_damaged("a column has no name");
    StoredValue::take(rest);
  }
  return values;
}

RunValues::Entry RunValues::entry_at(std::uint32_t start) const {
  std::string_view rest = std::string_view(bytes_).substr(start);
  return {StoredValue::take(rest).text(), StoredValue::take(rest)};
}

// Empty past the last.
std::string_view RunValues::bytes_of_entry(std::size_t i) const {
  if (i >= starts_.size()) return {};
  const std::size_t end = i + 1 < starts_.size() ? starts_[i + 1] : bytes_.size();
  return {bytes_.data() + starts_[i], end - starts_[i]};
}

std::span<const std::uint32_t> RunValues::starts_from(std::string_view key) const {
  const auto key_at = [this](std::uint32_t start) {
    std::string_view rest = std::string_view(bytes_).substr(start);
    return StoredValue::take(rest).text();
  };
  return {std::ranges::lower_bound(starts_, key, {}, key_at), starts_.end()};
}

StoredValue RunValues::stored(const Column& column) const {
  const std::string key = column.key();
  const auto rest = starts_from(key);
  const Entry found = rest.empty() ? Entry() : entry_at(rest.front());
  return found.key == key ? found.value : StoredValue();
}

std::vector<Column> RunValues::columns(Column::Kind kind) const {
  std::vector<Column> found;
  for (const std::uint32_t start : starts_from(Column{kind}.key())) {
    Column column = Column::from_key(entry_at(start).key);
    if (column.kind != kind) break;
    found.push_back(std::move(column));
  }
  return found;
}

std::vector<RunValues::Difference> RunValues::differences(const RunValues& other) const {
  std::vector<Difference> found;
  for (std::size_t i = 0, j = 0; i < starts_.size() || j < other.starts_.size();) {
    if (bytes_of_entry(i) == other.bytes_of_entry(j)) {
      ++i;
      ++j;
      continue;
    }
    const Entry a = i < starts_.size() ? entry_at(starts_[i]) : Entry();
    const Entry b = j < other.starts_.size() ? other.entry_at(other.starts_[j]) : Entry();
    const int order = a.key.empty() ? 1 : b.key.empty() ? -1 : a.key.compare(b.key);
    if (order < 0) found.push_back({a.key, a.value, {}});
    if (order > 0) found.push_back({b.key, {}, b.value});
    if (order == 0) found.push_back({a.key, a.value, b.value});
    if (order <= 0) ++i;
    if (order >= 0) ++j;
  }
  return found;
}

std::vector<std::string> metric_names(std::span<const RunValues> runs) {
  std::set<std::string> names;
  for (const RunValues& run : runs) {
    for (Column& column : run.columns(Column::Kind::last)) names.insert(std::move(column.name));
  }
  return {names.begin(), names.end()};
}

std::vector<Column> main_metric_columns(std::span<const RunValues> runs, std::size_t count) {
  std::vector<Column> columns;
  for (std::string& name : main_metrics(metric_names(runs), count)) {
    columns.push_back({Column::Kind::last, std::move(name)});
  }
  return columns;
}

}  // namespace xrun::results
