#include "runner/search/settings.hpp"

#include <gtest/gtest.h>

namespace xrun::runner {
namespace {

job::SearchSettings settings_with(const std::string& override) {
  config::Composer composer({.optional = true});
  return search_settings(composer.compose({override, "sweeper.metric=m"}), true).value();
}

TEST(SearchSettings, EachWordGivesTheValueThatIsStoredAsThatWord) {
  for (const std::string& word : sweeper_keys().at("name"))
    EXPECT_EQ(format_as(settings_with("sweeper=" + word).sweeper), word);
  for (const std::string& word : sweeper_keys().at("pruner"))
    EXPECT_EQ(format_as(settings_with("sweeper.pruner=" + word).pruner), word);
}

}  // namespace
}  // namespace xrun::runner
