#include "results/config_cache.hpp"

#include <gtest/gtest.h>

#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::results {
namespace {

TEST(ConfigCache, GivesWhatParsingTheWholeConfigGives) {
  ConfigCache cache;
  const std::string long_key(1001, 'k');
  for (const std::string& text : std::vector<std::string>{
           "{}", "[a, {b: 1}]", "{a: 1}", "{a: 1, b: {c: [1, {d: 2}], e: {}}, f: [x, y], g: .nan}",
           R"({1: a, '': b, _c: "two\nlines", 'true': ~, d: 123456789012345678901234567890})",
           "{a: {b: 1}, a.b: 2, " + long_key + ": [3], z: 1.0}"}) {
    const config::Value whole = config::parse_yaml(text, "the test");
    for (int time = 0; time < 2; ++time) {
      const ParsedConfig parsed = cache.parse(config::to_yaml(whole), "the test");
      EXPECT_EQ(parsed.json, config::to_json(whole));
      EXPECT_TRUE(parsed.values == config_values(parsed.json)) << text;
    }
  }
}

TEST(ConfigCache, RefusesADamagedConfig) {
  EXPECT_THROW(ConfigCache().parse("- 1\na: 2\n", "the test"), Error);
  EXPECT_THROW(ConfigCache().parse("a: 1\nb: [\n", "the test"), Error);
}

}  // namespace
}  // namespace xrun::results
