#include "tests/config/support.hpp"

namespace xrun::config {

TEST(Yaml, WritesBlocksAsOmegaConfDoes) {
  EXPECT_EQ(to_yaml(yaml("{a: [{b: 1, c: [[2, 3]]}, []], d: {e: 'yes', f: '${a}'}}")),
            "a:\n- b: 1\n  c:\n  - - 2\n    - 3\n- []\nd:\n  e: 'yes'\n  f: ${a}\n");
}

TEST(Yaml, ReadsSurrogatePairsAsJsonWritesThem) {
  EXPECT_EQ(yaml(R"("\ud83d\ude80")"), Value("🚀"));
}

TEST(Yaml, ReadsThePathsThatOmegaConfWrites) {
  EXPECT_EQ(yaml("p: !!python/object/apply:pathlib.PosixPath\n- /\n- data\n- x").at("p"),
            Value("/data/x"));
}

TEST(Yaml, RefusesTornUtf16) {
  EXPECT_THAT(error_of([] {
                yaml(
                    {"\xFF\xFE"
                     "a\0:",
                     5});
              }),
              HasSubstr("not UTF-8 or UTF-16"));
}

TEST(Yaml, RefusesNestingThatAliasesBuild) {
  std::string text = "- &a0 x\n";
  for (int i = 1; i < 300; ++i)
    text += "- &a" + std::to_string(i) + " [*a" + std::to_string(i - 1) + "]\n";
  EXPECT_THAT(error_of([&] { yaml(text); }), HasSubstr("more than 200 levels"));
}

}  // namespace xrun::config
