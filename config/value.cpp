#include "xrun/config/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// A string key wins over a number or a boolean that is spelt alike.
std::optional<std::size_t> position_of(const Value& container, std::string_view key) {
  if (container.is_list()) {
    const auto index = parse_index(key);
    return index && *index < container.as_list().size() ? index : std::nullopt;
  }
  if (!container.is_map()) return std::nullopt;
  std::optional<std::size_t> alike;
  const Value::Map& entries = container.as_map();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Value& name = entries[i].first;
    if (name.is_string()) {
      if (name.as_string() == key) return i;
    } else if (!alike && lower_case(name.text()) == lower_case(key)) {
      alike = i;
    }
  }
  return alike;
}

template <class Container>
Container& unshared(std::shared_ptr<Container>& container) {
  if (container.use_count() > 1) container = std::make_shared<Container>(*container);
  return *container;
}

std::string python_float(double number) {
  if (std::isnan(number)) return "nan";
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string python_string(std::string_view text) {
  const char quote = contains(text, "'") && !contains(text, "\"") ? '"' : '\'';
  std::string quoted(1, quote);
  for (std::size_t at = 0; at < text.size();) {
    const char32_t code = next_code_point(text, at);
    if (code == '\n' || code == '\r' || code == '\t') {
      quoted += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else if (code < 0x20 || (code >= 0x7F && code <= 0xA0) || code == 0xAD) {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned>(code));
    } else {
      if (code == '\\' || code == static_cast<char32_t>(quote)) quoted += '\\';
      append_utf8(quoted, code);
    }
  }
  return quoted += quote;
}

}  // namespace

std::string Origin::text() const {
  if (!source) return "";
  return line == 0 ? *source : fmt::format("{}:{}:{}", *source, line, column);
}

void Origin::fail(std::string_view message) const {
  throw UsageError(source ? fmt::format("{}: {}", text(), message) : std::string(message));
}

Value::Value() = default;
Value::Value(bool value) : data_(value) {}
Value::Value(int value) : data_(std::int64_t{value}) {}
Value::Value(std::int64_t value) : data_(value) {}
Value::Value(double value) : data_(value) {}
Value::Value(const char* value) : Value(std::string(value)) {}
Value::Value(std::string value) : data_(std::make_shared<const std::string>(std::move(value))) {}
Value::Value(List items) : data_(std::make_shared<List>(std::move(items))) {}
Value::Value(Map entries) : data_(std::make_shared<Map>(std::move(entries))) {}

Value Value::integer(std::string_view digits) {
  const bool negative = digits.starts_with('-');
  digits.remove_prefix(std::min(digits.find_first_not_of("+-0"), digits.size()));
  if (digits.empty()) return 0;
  const std::string text = (negative ? "-" : "") + std::string(digits);
  std::int64_t small = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), small).ec == std::errc())
    return small;
  Value big;
  big.data_ = BigInteger{std::make_shared<const std::string>(text)};
  return big;
}

Value::Kind Value::kind() const {
  return is_big_int() ? Kind::integer : static_cast<Kind>(data_.index());
}

bool Value::is_null() const { return kind() == Kind::null; }
bool Value::is_big_int() const { return std::holds_alternative<BigInteger>(data_); }
bool Value::is_missing() const { return is_string() && as_string() == "???"; }
bool Value::is_interpolation() const { return is_string() && contains(as_string(), "${"); }

void Value::fail_as(std::string_view expected) const {
  place_.fail(fmt::format("expected {}, but found {}.", expected, describe()));
}

bool Value::as_bool() const {
  if (!is_bool()) fail_as("true or false");
  return std::get<bool>(data_);
}

std::int64_t Value::as_int() const {
  if (is_big_int()) fail_as("an integer that fits in 64 bits");
  if (!is_int()) fail_as("an integer");
  return std::get<std::int64_t>(data_);
}

double Value::as_double() const {
  if (is_big_int()) return std::strtod(text().c_str(), nullptr);
  if (is_int()) return static_cast<double>(as_int());
  if (!is_real()) fail_as("a number");
  return std::get<double>(data_);
}

const std::string& Value::as_string() const {
  if (!is_string()) fail_as("a string");
  return *std::get<Text>(data_);
}

const Value::List& Value::as_list() const {
  if (!is_list()) fail_as("a list");
  return *std::get<std::shared_ptr<List>>(data_);
}

const Value::Map& Value::as_map() const {
  if (!is_map()) fail_as("a map");
  return *std::get<std::shared_ptr<Map>>(data_);
}

Value::List& Value::edit_list() {
  if (!is_list()) fail_as("a list");
  return unshared(std::get<std::shared_ptr<List>>(data_));
}

Value::Map& Value::edit_map() {
  if (!is_map()) fail_as("a map");
  return unshared(std::get<std::shared_ptr<Map>>(data_));
}

const Value* Value::child(std::string_view key) const {
  const auto position = position_of(*this, key);
  if (!position) return nullptr;
  return is_list() ? &as_list()[*position] : &as_map()[*position].second;
}

Value* Value::edit_child(std::string_view key) {
  const auto position = position_of(*this, key);
  if (!position) return nullptr;
  return is_list() ? &edit_list()[*position] : &edit_map()[*position].second;
}

Value& Value::put(const Value& key, Value value) {
  Map& entries = edit_map();
  for (auto& [name, old] : entries) {
    if (name == key) return old = std::move(value);
  }
  return entries.emplace_back(key, std::move(value)).second;
}

void Value::erase_child(std::string_view key) {
  const auto position = position_of(*this, key);
  if (!position) return;
  const auto erase_from = [&](auto& all) {
    all.erase(all.begin() + static_cast<std::ptrdiff_t>(*position));
  };
  is_list() ? erase_from(edit_list()) : erase_from(edit_map());
}

const Value* Value::find(std::string_view path) const {
  if (path.empty()) return this;
  const auto dot = path.find('.');
  const Value* next = child(path.substr(0, dot));
  return next && dot != std::string_view::npos ? next->find(path.substr(dot + 1)) : next;
}

const Value& Value::at(std::string_view path) const {
  const Value* node = this;
  for (const std::string& key : split(path, '.')) {
    const Value* next = path.empty() ? node : node->child(key);
    if (!next) {
      node->place_.fail(
          fmt::format("there is no key '{}'.{}", path, did_you_mean(key, node->keys())));
    }
    node = next;
  }
  return *node;
}

void Value::set(std::string_view path, Value value) {
  Value* node = this;
  for (const std::string& key : split(path, '.')) {
    if (!node->is_container()) *node = Value(Map{});
    Value* next = node->edit_child(key);
    node = next ? next : &node->put(key, Value());
  }
  *node = std::move(value);
}

void Value::erase(std::string_view path) {
  const auto dot = path.find('.');
  if (dot == std::string_view::npos) {
    erase_child(path);
  } else if (Value* next = edit_child(path.substr(0, dot))) {
    next->erase(path.substr(dot + 1));
  }
}

std::vector<std::string> Value::keys() const {
  std::vector<std::string> names;
  if (is_map()) {
    for (const auto& entry : as_map()) names.push_back(entry.first.text());
  }
  return names;
}

std::string Value::text() const { return is_string() ? as_string() : repr(); }

std::string Value::repr() const {
  std::vector<std::string> parts;
  switch (kind()) {
    case Kind::null:
      return "None";
    case Kind::boolean:
      return as_bool() ? "True" : "False";
    case Kind::integer:
      return is_big_int() ? *std::get<BigInteger>(data_).digits : std::to_string(as_int());
    case Kind::real:
      return python_float(as_double());
    case Kind::string:
      return python_string(as_string());
    case Kind::list:
      for (const Value& item : as_list()) parts.push_back(item.repr());
      return "[" + join(parts, ", ") + "]";
    case Kind::map:
      break;
  }
  for (const auto& [key, value] : as_map()) parts.push_back(key.repr() + ": " + value.repr());
  return "{" + join(parts, ", ") + "}";
}

std::string Value::describe() const {
  if (is_null()) return "null";
  if (is_bool()) return as_bool() ? "true" : "false";
  if (is_container()) return is_list() ? "a list" : "a map";
  return (is_string() ? "the string " : "the number ") + abbreviate(repr());
}

std::string Value::origin() const { return place_.text(); }

Value Value::with_place(Origin place) const {
  Value placed;
  placed.data_ = data_;
  placed.place_ = std::move(place);
  return placed;
}

bool Value::operator==(const Value& other) const {
  if (data_.index() != other.data_.index()) return false;
  switch (kind()) {
    case Kind::null:
      return true;
    case Kind::boolean:
      return as_bool() == other.as_bool();
    case Kind::integer:
      return is_big_int() ? text() == other.text() : as_int() == other.as_int();
    case Kind::real:
      return as_double() == other.as_double() ||
             (std::isnan(as_double()) && std::isnan(other.as_double()));
    case Kind::string:
      return as_string() == other.as_string();
    case Kind::list:
      return as_list() == other.as_list();
    case Kind::map:
      break;
  }
  return as_map() == other.as_map();
}

}  // namespace xrun::config
