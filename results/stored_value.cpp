#include "results/stored_value.hpp"

#include <cmath>

namespace xrun::results {
namespace {

template <typename Number>
std::string tagged(StoredValue::Tag tag, Number number) {
  std::string bytes(1, static_cast<char>(tag));
  return bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace

std::string StoredValue::encode(const config::Value& value) {
  if (value.is_null()) return {null_tag};
  if (value.is_bool()) return {static_cast<char>(value.as_bool() ? Tag::yes : Tag::no)};
  if (value.is_real()) {
    const double real = value.as_double();
    return tagged(Tag::real, std::isnan(real) ? NAN : real);  // so that all NaNs are equal
  }
  if (value.is_int() && !value.is_big_int()) return tagged(Tag::integer, value.as_int());
  const std::string text = value.text();
  const Tag tag = value.is_big_int() ? Tag::big_integer : Tag::string;
  return tagged(tag, static_cast<std::uint32_t>(text.size())) + text;
}

config::Value StoredValue::decode() const {
  switch (tag()) {
    case Tag::null:
      return {};
    case Tag::no:
      return false;
    case Tag::yes:
      return true;
    case Tag::integer:
      return after_tag<std::int64_t>(bytes_);
    case Tag::real:
      return after_tag<double>(bytes_);
    case Tag::string:
      return std::string(text());
    case Tag::big_integer:
      return config::Value::integer(text());
  }
  sqlite::throw_damaged("a value is of no known type");
}

}  // namespace xrun::results
