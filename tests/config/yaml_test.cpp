#include "tests/config/support.hpp"

namespace xrun::config {

TEST(Yaml, WritesBlocksAsOmegaConfDoes) {
  EXPECT_EQ(to_yaml(yaml("{a: [{b: 1, c: [[2, 3]]}, []], d: {e: 'yes', f: '${a}'}}")),
            "a:\n- b: 1\n  c:\n  - - 2\n    - 3\n- []\nd:\n  e: 'yes'\n  f: ${a}\n");
}

TEST(Yaml, ReadsSurrogatePairsAsJsonWritesThem) {
  EXPECT_EQ(yaml(R"("\ud83d\ude80")"), Value("🚀"));
}

// Each expected value is PyYAML's, but for `?` inside brackets, which PyYAML refuses.
TEST(Yaml, ReadsWhatYamlCppAloneWouldMisread) {
  for (const auto& [text, expected] : std::vector<std::pair<const char*, const char*>>{
           {"[x, ???, a?b, {k: ???}]", R"(['x', '???', 'a?b', {'k': '???'}])"},
           {"? a\n: b?", "{'a': 'b?'}"},
           {R"("é\_\N\\_")", R"('é\xa0\x85\\_')"},
           {R"(['\ud83d', "\\ud83d", \ud83d])", R"(['\\ud83d', '\\ud83d', '\\ud83d'])"},
           {"a: 'x\n\n\n  '\nb: \"\n\n  \"", R"({'a': 'x\n\n', 'b': '\n'})"},
           {"a: >+\n  x\n\n\nb: >+\n  x\n", R"({'a': 'x\n\n\n', 'b': 'x\n'})"},
           {"a: >\n  x\n  ", R"({'a': 'x\n'})"},
           {"a: &k b\n*k: 2 * 3", "{'a': 'b', 'b': '2 * 3'}"},
           {"- &a |\n  - &b |\n- &c x\n  y\n- *a", R"(['- &b |\n', 'x y', '- &b |\n'])"},
           {"[! 1, '1', &a '1']", "[1, '1', '1']"},
           {"a: 1\rb:\r  c: 2\r", "{'a': 1, 'b': {'c': 2}}"},
       }) {
    EXPECT_EQ(yaml(text).repr(), expected) << text;
  }
}

TEST(Yaml, NamesThePlaceAndCauseOfAFault) {
  for (const auto& [text, expected] : std::vector<std::pair<const char*, const char*>>{
           {"a: 1\nlr:0.1", "2:1: expected 'key: value'"},
           {"a: 1\nlr:0.1\nb: 2", "2:1: expected 'key: value'"},
           {"a:\nlr:0.1\n# c\n", "2:1: expected 'key: value'"},
           {"a: \"", "1:4: this quote is never closed"},
           {"a: 'x'\nb: \"it's\n---\n", "2:4: this quote is never closed"},
           {"é: [1, , 2]", "1:8: a value is missing before this comma"},
           {"a: [1,\n  2\n", "1:4: this bracket is never closed"},
           {"a: [1}", "1:6: expected ',' or ']' for the bracket on line 1"},
           {"a: [${b}]", "1:6: inside brackets, an interpolation needs quotes"},
           {"a: b: c", "1:5: unexpected ':'"},
           {"a: 'b' c", "1:8: unexpected text after a value"},
           {"a:\n    b: 1\n  c: 2", "3:3: this line does not line up"},
           {R"(a: "C:\query")", "1:8: this is no escape of YAML's"},
           {R"(a: "C:\Users\me\data")", "1:8: this escape needs a character's code"},
           {"a: > b", "1:6: text after '|' or '>' starts on the next line"},
           {"a: @b", "1:4: a value cannot start with '@'"},
           {"a: !^b", "1:4: a value cannot start with '!'"},
           {"a: &amp; b", "1:4: '&' and '*' must be followed by an anchor's name"},
           {"a: *.txt", "1:4: no complete value above has the anchor '&.txt'"},
           {"a: 1\n%b: 2\n", "2:1: a key cannot start with '%'"},
           {"a: 1\n---\n", "2:1: a second document starts here"},
       }) {
    EXPECT_THAT(error_of([source = text] { yaml(source); }),
                HasSubstr(std::string("test.yaml:") + expected));
  }
}

TEST(Yaml, PlacesAValueThatIsLeftOutOnItsOwnLine) {
  const Value value = yaml("a:\n\nb:\n-\n\n- é: 1\n");
  EXPECT_EQ(value.at("a").place().line, 1);
  EXPECT_EQ(value.at("b.0").place().line, 4);
  EXPECT_EQ(value.at("b.1.é").origin(), "test.yaml:6:6");
}

TEST(Yaml, ReadsTheEscapesOfBytesThatAreNotUtf8) {
  EXPECT_EQ(yaml(R"("\uDCF8\uDCFA\uDC80\uDCA0*?")"), Value("\xF8\xFA\x80\xA0*?"));
}

TEST(Yaml, TellsAFloodOfBracketsFromTextThatHoldsThem) {
  const std::string brackets(20'000, '[');
  EXPECT_THAT(error_of([&] { yaml("a: " + brackets); }), HasSubstr("more than 200 levels"));
  EXPECT_EQ(yaml("a: '" + brackets + "'").at("a"), Value(brackets));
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
