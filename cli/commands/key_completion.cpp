#include "cli/commands/key_completion.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "results/database.hpp"

namespace xrun::cli {
namespace {

// Splits `--option=value`, so that the two forms are one.
std::vector<std::string> with_values_apart(const std::vector<std::string>& words) {
  std::vector<std::string> apart;
  for (const std::string& word : words) {
    const std::size_t equals = word.starts_with("--") ? word.find('=') : std::string::npos;
    apart.push_back(word.substr(0, equals));
    if (equals != std::string::npos) apart.push_back(word.substr(equals + 1));
  }
  return apart;
}

// No scheduler is asked here, since the user waits.
results::Catalog catalog_of_line(const std::vector<std::string>& before) {
  const auto flag = std::ranges::find(before, "--root");
  results::RunDatabase database(results::runs_root(flag + 1 < before.end() ? flag[1] : ""));
  database.refresh();
  for (std::size_t i = 1; i < before.size(); ++i) {
    if (before[i].starts_with('-') ||
        (before[i - 1].starts_with('-') && before[i - 1] != "--sweep"))
      continue;
    try {
      return database.catalog(database.select(split(before[i], '/').front()).sweep.name());
    } catch (const UsageError&) {
      continue;  // the word is no RUN
    }
  }
  return database.catalog("");
}

}  // namespace

std::optional<std::set<std::string>> key_candidates(const std::vector<std::string>& words) {
  std::vector<std::string> before = with_values_apart(words);
  const std::string typed = before.back();
  before.pop_back();
  const std::string& option = before.back();
  const bool takes_metrics = is_among(option, "--metric --by");
  if (!takes_metrics && !is_among(option, "--where --sort --columns --group-by")) return {};

  // The key that is being typed follows the last of these signs.
  std::size_t start = typed.find_last_of(", ('\"") + 1;
  if (is_among(option, "--sort --by") && typed.substr(start).starts_with('-')) ++start;
  const std::string done = words.back().substr(0, words.back().size() - typed.size() + start);
  const results::Catalog catalog = catalog_of_line(before);
  std::vector<std::string> keys = catalog.metrics;
  if (!takes_metrics && !done.ends_with("min(") && !done.ends_with("max(")) {
    keys.insert(keys.end(), catalog.config_keys.begin(), catalog.config_keys.end());
    std::ranges::copy(results::field_names(), std::back_inserter(keys));
    keys.push_back(catalog.title(results::Column::size()));
  }
  // The shell puts an answer on the line as it is, so a name that would need quotes is left out.
  const auto is_plain = [](char c) { return is_word_char(c) || is_one_of(c, "./-@+"); };
  std::set<std::string> candidates;
  for (const std::string& key : keys) {
    if (std::ranges::all_of(key, is_plain)) candidates.insert(done + key);
  }
  return candidates;
}

}  // namespace xrun::cli
