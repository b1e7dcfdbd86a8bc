#include "results/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "config/scalars.hpp"
#include "results/run.hpp"
#include "xrun/config/json.hpp"

namespace xrun::results {
namespace {

using config::Value;

constexpr auto summary_functions =
    std::to_array<std::pair<Column::Kind, std::string_view>>({{Column::Kind::last, "last("},
                                                              {Column::Kind::min, "min("},
                                                              {Column::Kind::max, "max("},
                                                              {Column::Kind::repeats, "repeats("}});
constexpr std::string_view config_prefix = "config.";
constexpr std::string_view parent_prefix = "parent.";
constexpr std::string_view whole_name_of_size = "run.size";

std::string_view without_backticks(std::string_view text) {
  text = trim(text);
  const bool is_quoted = text.size() > 1 && text.starts_with('`') && text.ends_with('`');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::optional<Column> find_plain(const Catalog& catalog, const std::string& name) {
  if (std::ranges::count(field_names(), name) > 0) return {{Column::Kind::field, name}};
  if (std::ranges::binary_search(catalog.config_keys, name)) return {{Column::Kind::config, name}};
  if (std::ranges::binary_search(catalog.metrics, name)) return {{Column::Kind::last, name}};
  return std::nullopt;
}

bool has_a_size_of_its_own(const Catalog& catalog) {
  return find_plain(catalog, "size") ||
         std::ranges::any_of(catalog.config_keys,
                             [](const std::string& key) { return key.ends_with(".size"); });
}

// A parent is of another sweep, so its keys are those of the whole root.
Column find_in_parent(const Catalog& catalog, const std::string& name) {
  Column column = (catalog.wider ? *catalog.wider : catalog).find(name);
  if (column == Column::size()) throw UsageError("a parent's size is no key. See 'xrun show'.");
  if (++column.generation <= Column::most_generations) return column;
  throw UsageError(
      fmt::format("a key may start with 'parent.' {} times at most.", Column::most_generations));
}

[[noreturn]] void refuse_key(const Catalog& catalog, const std::string& name) {
  refuse_if_several(catalog.metrics, name);
  const auto inside = std::ranges::lower_bound(catalog.config_keys, name + '.');
  if (inside != catalog.config_keys.end() && inside->starts_with(name + '.')) {
    throw UsageError(
        fmt::format("'{}' holds several values. Name one, such as '{}'.", name, *inside));
  }
  std::vector<std::string> known = field_names();
  known.push_back(Column::size().name);
  known.insert(known.end(), catalog.metrics.begin(), catalog.metrics.end());
  for (const std::string& key : catalog.config_keys) {
    known.insert(known.end(), {key, key.substr(key.rfind('.') + 1)});
  }
  throw UnknownKey(fmt::format("no run has a config key or metric '{}'.{}", abbreviate(name),
                               did_you_mean(name, known)));
}

// A long double holds every int64 and every double, so the two compare without rounding.
long double exact_number(const Value& number) {
  if (number.is_int() && !number.is_big_int()) return static_cast<long double>(number.as_int());
  return number.as_double();
}

// Neither value may be null or NaN. The kinds are in the order that SQLite gives them in the index.
std::weak_ordering compare_values(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return std::weak_order(exact_number(a), exact_number(b));
  if (a.is_bool() != b.is_bool()) return a.is_bool() <=> b.is_bool();
  if (a.kind() != b.kind()) return a.kind() <=> b.kind();
  return a.is_string() ? a.as_string() <=> b.as_string() : a.text() <=> b.text();
}

}  // namespace

std::vector<std::string> field_names() {
  std::vector<std::string> names;
  for (const RunField& field : run_fields()) {
    if (field.key != nullptr) names.emplace_back(field.name);
  }
  return names;
}

void refuse_if_several(const std::vector<std::string>& metrics, const std::string& key) {
  constexpr std::size_t most_listed = 20;
  std::vector<std::string> names;
  std::ranges::copy_if(metrics, std::back_inserter(names), [&](const std::string& name) {
    return name.ends_with('/' + key) || name.starts_with(key + '/');
  });
  if (names.size() < 2) return;
  names.resize(std::min(names.size(), most_listed));
  throw UnknownKey(
      fmt::format("'{}' is several series. Name one of {}.", key, fmt::join(names, ", ")));
}

std::size_t find_or_add(std::vector<Column>& columns, const Column& column) {
  const auto place = static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
  if (place == columns.size()) columns.push_back(column);
  return place;
}

Column Catalog::find(std::string_view text) const {
  const std::string name(without_backticks(text));
  if (auto column = find_plain(*this, name)) return *column;
  if (name == whole_name_of_size || (name == "size" && !has_a_size_of_its_own(*this)))
    return Column::size();
  if (name.starts_with(parent_prefix))
    return find_in_parent(*this, name.substr(parent_prefix.size()));
  for (const auto& [kind, opening] : summary_functions) {
    if (!name.starts_with(opening) || !name.ends_with(')')) continue;
    const std::string metric(without_backticks(
        std::string_view(name).substr(opening.size(), name.size() - opening.size() - 1)));
    if (std::ranges::binary_search(metrics, metric)) return {kind, metric};
    if (metric.starts_with(parent_prefix))
      return find_in_parent(*this,
                            fmt::format("{}{})", opening, metric.substr(parent_prefix.size())));
    if (wider) return wider->find(text);
    refuse_if_several(metrics, metric);
    throw UnknownKey(fmt::format("no run has a metric '{}'.{}", abbreviate(metric),
                                 did_you_mean(metric, metrics)));
  }
  std::vector<std::string> longer;
  for (const std::string& key : config_keys) {
    if (name == std::string(config_prefix) + key) return {Column::Kind::config, key};
    if (key.ends_with('.' + name)) longer.push_back(key);
  }
  Column of_group{Column::Kind::config, name + ".name"};
  if (longer.empty() && std::ranges::binary_search(config_keys, of_group.name)) return of_group;
  if (longer.empty() && wider) return wider->find(text);
  if (longer.empty()) refuse_key(*this, name);
  if (longer.size() == 1) return {Column::Kind::config, longer.front()};
  throw UsageError(
      fmt::format("'{}' may mean {}. Give the whole key.", name, fmt::join(longer, " or ")));
}

std::string Catalog::title(const Column& column) const {
  if (column.generation > 0) {
    const Column own{column.kind, column.name, column.generation - 1};
    return std::string(parent_prefix) + (wider ? *wider : *this).title(own);
  }
  if (column == Column::size())
    return has_a_size_of_its_own(*this) ? std::string(whole_name_of_size) : column.name;
  const auto plain = find_plain(*this, column.name);
  if (plain == column) return column.name;
  if (!plain && wider) return wider->title(column);
  for (const auto& [kind, opening] : summary_functions) {
    if (kind == column.kind) return fmt::format("{}{})", opening, column.name);
  }
  return std::string(config_prefix) + column.name;
}

bool is_rankable(const Value& value) {
  return !value.is_null() && !(value.is_real() && std::isnan(value.as_double()));
}

bool is_identical(const Value& a, const Value& b) {
  return a == b && (!a.is_real() || a.as_double() != 0 ||
                    std::signbit(a.as_double()) == std::signbit(b.as_double()));
}

std::weak_ordering rank_values(const Value& a, const Value& b, bool descends) {
  const bool ranks_a = is_rankable(a);
  const bool ranks_b = is_rankable(b);
  if (!ranks_a || !ranks_b) {
    return std::pair(!ranks_a, a.is_null()) <=> std::pair(!ranks_b, b.is_null());
  }
  return descends ? compare_values(b, a) : compare_values(a, b);
}

std::string plain_text(const Value& value) {
  if (value.is_null()) return "";
  return value.is_bool() ? config::to_json(value) : value.text();
}

std::string literal_of(const Value& value) {
  if (!value.is_string()) return value.is_null() ? "null" : plain_text(value);
  const std::string& text = value.as_string();
  const bool is_clear = !text.empty() && trim(text) == text && !text.starts_with('"') &&
                        config::argument_scalar(text).is_string();
  return is_clear ? text : '"' + text + '"';
}

}  // namespace xrun::results
