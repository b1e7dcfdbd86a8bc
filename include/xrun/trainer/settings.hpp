#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::trainer {

// One section of the job's config, such as `model`. A key that is missing or holds the wrong thing
// gives a UsageError with the key's full name, its value and what it may be.
class Settings {
 public:
  explicit Settings(config::Value values, std::string prefix = "");

  Settings section(std::string_view key) const;
  // Returns false for a key that is absent or null.
  bool has(std::string_view key) const;

  bool flag(std::string_view key) const;
  std::int64_t integer(std::string_view key, std::int64_t least) const;
  std::vector<std::int64_t> integers(std::string_view key, std::int64_t least) const;
  double number(std::string_view key) const;    // finite, and not negative
  double fraction(std::string_view key) const;  // at least 0, and below 1
  std::vector<double> numbers(std::string_view key) const;
  std::string text(std::string_view key) const;  // any scalar
  std::vector<std::string> texts(std::string_view key) const;
  std::string choice(std::string_view key, const std::vector<std::string_view>& choices) const;
  std::filesystem::path path(std::string_view key) const;  // expands a leading ~/

  const config::Value& at(std::string_view key) const;
  // Throws "KEY is VALUE, but must be EXPECTED".
  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  // A lone scalar counts as a list of one.
  config::Value::List items(std::string_view key) const;

  config::Value values_;
  std::string prefix_;
};

}  // namespace xrun::trainer
