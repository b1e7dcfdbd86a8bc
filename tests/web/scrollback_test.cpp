#include "web/scrollback.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "web/run_files.hpp"

namespace xrun::web {
namespace {

TEST(Scrollback, ShowsWhatATerminalWouldHoweverTheOutputIsCut) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"10%\r\033[31m100%\033[0m\r\n", "100%\n"},
      {"long line\rab", "abng line"},
      {"long line\rab\033[K", "ab"},
      {"█▌  \r██", "██  "},
      {"ab\b\bc", "cb"},
      {"outer 0\n\rinner 1\033[A\n\rinner 2\033[A\router 1\n\n", "outer 1\ninner 2\n"},
      {"a\nb\n\033[2F\033[Jc\n", "c\n"},
      {"\033]0;title\a\033]8;;link\033\\text\033[?25l\033(B\n", "text\n"},
      {"bar\nlower\033[A\r--- xrun: restart 1 ---\n\033[9Ax",
       "bar\nlower\nx-- xrun: restart 1 ---\n"}};
  for (const auto& [output, shown] : cases) {
    EXPECT_EQ(Scrollback::render(output), shown);
    if (contains(output, "restart")) continue;  // xrun writes that line at once
    Scrollback piecemeal;
    for (const char byte : output) piecemeal.write({&byte, 1});
    EXPECT_EQ(join(piecemeal.lines(), "\n"), shown);
  }
}

TEST(FileNames, SortAsPeopleCountAndMayBeAnyBytes) {
  std::vector<std::string> names{"10.png", "a10", "2.png", "a9b", "02.png", "a9"};
  std::ranges::sort(names, comes_before);
  EXPECT_THAT(names, testing::ElementsAre("02.png", "2.png", "10.png", "a9", "a9b", "a10"));
  for (const std::string name : {"caf\xe9.txt", "\uFFFD41", "plain é%20"})
    EXPECT_EQ(name_from_page(name_for_page(name)), name);
  EXPECT_EQ(name_for_page("é\xe9"), "é\uFFFDe9");
}

}  // namespace
}  // namespace xrun::web
