#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/network.hpp"
#include "base/process.hpp"
#include "base/shell.hpp"
#include "node/messages.hpp"

namespace xrun::node {
namespace {

TEST(Messages, AnyBytesArriveIntactAndOnlyWhenWhole) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string wire = message::encode(message::Output{3, bytes});
    std::string_view part =
        std::string_view(wire).substr(0, *rc::gen::inRange<std::size_t>(0, wire.size()));
    RC_ASSERT(!message::decode(part).has_value());
    std::string_view whole = wire;
    RC_ASSERT(std::get<message::Output>(message::decode(whole).value()).bytes == bytes);
    RC_ASSERT(whole.empty());
  }));
}

TEST(Shell, AShellReadsQuotedWordsBack) {
  const std::vector<std::string> words{"a b",        "",  "it's", "$(x) `y` \\ \"",
                                       "two\nlines", "*", "#",    "~"};
  const CommandResult result =
      run_command({.argv = {"sh", "-c", "printf '[%s]' " + shell_join(words)}}, Seconds(60));
  EXPECT_EQ(result.output, "[a b][][it's][$(x) `y` \\ \"][two\nlines][*][#][~]");
}

TEST(RunCommand, PassesInputAndEndsACommandThatTakesTooLong) {
  EXPECT_EQ(run_command({.argv = {"cat"}}, Seconds(60), "text").output, "text");
  EXPECT_TRUE(run_command({.argv = {"sleep", "1000"}}, Seconds(0.05)).timed_out);
}

TEST(Endpoint, Parses) {
  for (const char* good : {"node1", "node1:29400", "[::1]:80", "[::1]"}) {
    EXPECT_EQ(Endpoint::parse(good).value().text(), good);
  }
  for (const char* bad : {"", ":80", "a:", "a:0", "a:70000", "a:b", "::1", "http://a:1"}) {
    EXPECT_FALSE(Endpoint::parse(bad).has_value()) << bad;
  }
}

}  // namespace
}  // namespace xrun::node
