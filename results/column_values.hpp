#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "results/stored_value.hpp"

namespace xrun::results {

// A view of one column of one sweep, which goes forward through the jobs. Neighbours mostly share a
// config value, so a value that repeats is there once, with a count.
class ColumnValues {
 public:
  // From the bytes of each job's StoredValue.
  static std::string encode(const std::vector<std::string>& values);

  explicit ColumnValues(std::string_view bytes = {}) : rest_(bytes) {}

  // `index` may not be less than in the call before. Jobs past the end have null.
  StoredValue at(std::size_t index) {
    while (index >= end_) advance();
    return value_;
  }
  // How many jobs it has values for.
  std::size_t size() const;

  // Goes through the first `jobs` of an unread column: on_real(index, number) for a real number
  // that does not repeat, as a metric has them, and on_stretch(first, end, value) for all else.
  template <typename OnReal, typename OnStretch>
  void visit(std::size_t jobs, OnReal on_real, OnStretch on_stretch) const {
    std::string_view rest = rest_;
    for (std::size_t index = 0; index < jobs;) {
      for (double real = 0; index < jobs && StoredValue::take_real(rest, real);)
        on_real(index++, real);
      if (index == jobs) return;
      const std::size_t end = rest.empty() ? jobs : std::min(index + take_count(rest), jobs);
      on_stretch(index, end, rest.empty() ? StoredValue() : StoredValue::take(rest));
      index = end;
    }
  }

 private:
  static constexpr char repeat_mark = '\0';  // no value starts with it

  void advance() {
    if (rest_.empty()) {
      value_ = {};
      end_ = SIZE_MAX;
      return;
    }
    end_ += take_count(rest_);
    value_ = StoredValue::take(rest_);
  }

  static std::size_t take_count(std::string_view& rest) {
    if (rest.front() != repeat_mark) return 1;
    if (rest.size() < 2) sqlite::throw_damaged("a column is cut short");
    const auto count = static_cast<unsigned char>(rest[1]);
    rest.remove_prefix(2);
    return count;
  }

  std::string_view rest_;
  StoredValue value_;
  std::size_t end_ = 0;
};

}  // namespace xrun::results
