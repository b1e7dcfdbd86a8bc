#include "results/config_cache.hpp"

#include "base/text.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::results {
namespace {

// to_yaml() writes no anchors and no scalar of several lines, so a line that starts with a letter
// starts a top-level entry that can be read alone.
std::size_t size_of_first_entry(std::string_view yaml) {
  for (std::size_t end = 0; (end = yaml.find('\n', end)) < yaml.size() - 1;) {
    if (is_letter(yaml[++end])) return end;
  }
  return yaml.size();
}

}  // namespace

ParsedConfig ConfigCache::parse(std::string_view yaml, const std::string& source) {
  if (size_of_first_entry(yaml) == yaml.size()) return *parse_entry(std::string(yaml), source);
  ParsedConfig whole;
  while (!yaml.empty()) {
    const std::size_t size = size_of_first_entry(yaml);
    const auto entry = parse_entry(std::string(yaml.substr(0, size)), source);
    if (!entry->json.starts_with("{\"")) throw Error("the config in " + source + " is damaged");
    whole.json += whole.json.empty() ? "{" : ", ";
    whole.json.append(entry->json, 1, entry->json.size() - 2);
    for (const auto& [key, value] : entry->values) whole.values[key] = value;
    yaml.remove_prefix(size);
  }
  whole.json += '}';
  return whole;
}

std::shared_ptr<const ParsedConfig> ConfigCache::parse_entry(std::string yaml,
                                                             const std::string& source) {
  constexpr std::size_t most_bytes = 1 << 20;
  std::unique_lock lock(mutex_);
  if (const auto known = entries_.find(yaml); known != entries_.end()) return known->second;
  lock.unlock();
  const std::string json = config::to_json(config::parse_yaml(yaml, source));
  auto entry = std::make_shared<const ParsedConfig>(ParsedConfig{json, config_values(json)});
  lock.lock();
  if (bytes_ > most_bytes) {
    entries_.clear();
    bytes_ = 0;
  }
  bytes_ += yaml.size();
  entries_.emplace(std::move(yaml), entry);
  return entry;
}

}  // namespace xrun::results
