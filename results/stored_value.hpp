#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "results/sqlite.hpp"
#include "xrun/config/value.hpp"

namespace xrun::results {

// A view of a scalar as the index holds it: a tag, then a number or a length and text. A query
// looks at far more values than it shows, and decodes only those that it must.
class StoredValue {
 public:
  enum class Tag : char { null = 1, no, yes, integer, real, string, big_integer };

  static std::string encode(const config::Value& value);

  // Null.
  StoredValue() = default;

  // Removes the first value from `bytes`, which must outlive the result.
  static StoredValue take(std::string_view& bytes) {
    const std::size_t size = size_of_first(bytes);
    if (size > bytes.size()) sqlite::throw_damaged("a value is cut short");
    StoredValue value;
    value.bytes_ = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return value;
  }

  // The same if the first value is a real number. It is the inner loop of a query.
  static bool take_real(std::string_view& bytes, double& real) {
    if (bytes.size() < number_size || bytes.front() != static_cast<char>(Tag::real)) return false;
    real = after_tag<double>(bytes);
    bytes.remove_prefix(number_size);
    return true;
  }

  std::string_view bytes() const { return bytes_; }
  bool is_null() const { return tag() == Tag::null; }
  // Of a string.
  std::string_view text() const { return bytes_.substr(std::min(bytes_.size(), text_start)); }
  config::Value decode() const;

  bool operator==(const StoredValue&) const = default;

 private:
  static constexpr std::size_t number_size = 1 + sizeof(double);
  static constexpr std::size_t text_start = 1 + sizeof(std::uint32_t);
  static constexpr char null_tag = static_cast<char>(Tag::null);

  static std::size_t size_of_first(std::string_view bytes) {
    if (bytes.empty()) return 1;
    const auto tag = static_cast<Tag>(bytes.front());
    if (tag == Tag::integer || tag == Tag::real) return number_size;
    if (tag != Tag::string && tag != Tag::big_integer) return 1;
    return text_start + (bytes.size() < text_start ? 0 : after_tag<std::uint32_t>(bytes));
  }

  template <typename Number>
  static Number after_tag(std::string_view bytes) {
    Number number{};
    std::memcpy(&number, bytes.data() + 1, sizeof number);
    return number;
  }

  Tag tag() const { return static_cast<Tag>(bytes_.front()); }

  std::string_view bytes_{&null_tag, 1};
};

}  // namespace xrun::results
