#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "results/run_values.hpp"

namespace xrun::results {

struct ParsedConfig {
  std::string json;
  ValueMap values;
};

// Parses the configs of specs, which config::to_yaml() wrote. Parsing YAML would be most of the
// time that indexing takes, and runs share most of their config. So this parses each top-level
// entry on its own, and remembers it. Any thread may call.
class ConfigCache {
 public:
  // `source` names the text in errors.
  ParsedConfig parse(std::string_view yaml, const std::string& source);

 private:
  std::shared_ptr<const ParsedConfig> parse_entry(std::string yaml, const std::string& source);

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const ParsedConfig>> entries_;
  std::size_t bytes_ = 0;  // of the YAML in entries_
};

}  // namespace xrun::results
