#include "xrun/trainer/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "xrun/config/json.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

bool is_finite_number(const config::Value& value) {
  return value.is_number() && std::isfinite(value.as_double());
}

bool is_integer_from(const config::Value& value, std::int64_t least) {
  return value.is_int() && !value.is_big_int() && value.as_int() >= least;
}

}  // namespace

Settings::Settings(config::Value values, std::string prefix)
    : values_(std::move(values)), prefix_(std::move(prefix)) {}

Settings Settings::section(std::string_view key) const {
  if (!at(key).is_map()) reject(key, "a map");
  return Settings(at(key), fmt::format("{}{}.", prefix_, key));
}

bool Settings::has(std::string_view key) const {
  const auto* value = values_.find(key);
  return value != nullptr && !value->is_null();
}

bool Settings::flag(std::string_view key) const {
  if (!at(key).is_bool()) reject(key, "true or false");
  return at(key).as_bool();
}

std::int64_t Settings::integer(std::string_view key, std::int64_t least) const {
  if (!is_integer_from(at(key), least)) {
    reject(key, fmt::format("a whole number of at least {}", least));
  }
  return at(key).as_int();
}

std::vector<std::int64_t> Settings::integers(std::string_view key, std::int64_t least) const {
  std::vector<std::int64_t> result;
  for (const auto& item : items(key)) {
    if (!is_integer_from(item, least)) {
      reject(key, fmt::format("a list of whole numbers of at least {}", least));
    }
    result.push_back(item.as_int());
  }
  return result;
}

double Settings::number(std::string_view key) const {
  if (!is_finite_number(at(key)) || at(key).as_double() < 0) reject(key, "a number of at least 0");
  return at(key).as_double();
}

double Settings::fraction(std::string_view key) const {
  if (!is_finite_number(at(key)) || at(key).as_double() < 0 || at(key).as_double() >= 1) {
    reject(key, "a number from 0 to below 1");
  }
  return at(key).as_double();
}

std::vector<double> Settings::numbers(std::string_view key) const {
  std::vector<double> result;
  for (const auto& item : items(key)) {
    if (!is_finite_number(item)) reject(key, "a list of numbers");
    result.push_back(item.as_double());
  }
  return result;
}

std::string Settings::text(std::string_view key) const {
  if (at(key).is_null() || at(key).is_container()) reject(key, "text");
  return at(key).text();
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  std::vector<std::string> result;
  for (const auto& item : items(key)) result.push_back(item.text());
  return result;
}

std::string Settings::choice(std::string_view key,
                             const std::vector<std::string_view>& choices) const {
  auto value = at(key).text();
  if (std::ranges::find(choices, value) == choices.end()) {
    reject(key, fmt::format("one of: {}", fmt::join(choices, ", ")));
  }
  return value;
}

std::filesystem::path Settings::path(std::string_view key) const {
  const auto value = text(key);
  const char* home = std::getenv("HOME");
  return home != nullptr && value.starts_with("~/") ? home + value.substr(1) : value;
}

const config::Value& Settings::at(std::string_view key) const {
  const auto* value = values_.find(key);
  if (value == nullptr) {
    throw UsageError(
        fmt::format("the config has no {0}{1}; add it, as in +{0}{1}=VALUE", prefix_, key));
  }
  return *value;
}

void Settings::reject(std::string_view key, std::string_view expected) const {
  throw UsageError(fmt::format("{}{} is {}, but must be {}", prefix_, key,
                               config::to_json(at(key), config::NonFinite::bare), expected));
}

config::Value::List Settings::items(std::string_view key) const {
  const auto& value = at(key);
  if (value.is_null()) return {};
  return value.is_list() ? value.as_list() : config::Value::List(1, value);
}

}  // namespace xrun::trainer
