#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/event_log.hpp"
#include "job/sweep.hpp"
#include "xrun/job/events.hpp"

namespace xrun::job {
namespace {

class Records : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(dir.path); }
  void TearDown() override { std::filesystem::remove_all(dir.path); }

  JobDir dir{Path(testing::TempDir()) / random_hex(12)};
};

TEST(Units, Durations) {
  EXPECT_EQ(parse_duration("1.5"), Seconds(1.5));
  EXPECT_EQ(parse_duration("90m"), Seconds(5400));
  EXPECT_EQ(parse_duration("02:00:30"), Seconds(7230));
  EXPECT_EQ(parse_duration("1-00:00:01"), Seconds(86401));
  for (const char* bad : {"", "-1", "5x", "1:30", "1-", "inf", "nan", "1e99", "2h30m"}) {
    EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(format_duration(Seconds(187)), "3m 07s");
}

TEST(Units, MemoryNeedsAUnit) {
  EXPECT_EQ(parse_memory("512M"), 512U << 20);
  EXPECT_EQ(parse_memory("1.5Gi"), 3U << 29);
  for (const char* bad : {"16", "G", "16X", "16GBs", "-1G"}) {
    EXPECT_EQ(parse_memory(bad), std::nullopt) << bad;
  }
}

TEST_F(Records, ALineIsReadOnlyOnceItIsWhole) {
  AppendFile file(dir.metrics());
  std::vector<std::string> lines;
  const auto keep = [&](std::string_view line) { lines.emplace_back(line); };
  file.append("one\ntw");
  const auto offset = read_lines(dir.metrics(), 0, keep);
  file.append("o\n");
  read_lines(dir.metrics(), offset, keep);
  EXPECT_THAT(lines, testing::ElementsAre("one", "two"));
}

TEST_F(Records, LinesOfEverySizeUpToFourMebibytesComeWhole) {
  std::vector<std::string> written;
  AppendFile file(dir.metrics());
  for (std::size_t power = 2; power < 4U << 20; power *= 2) {
    for (const std::size_t size : {power - 2, power - 1, power, 2 * power - 1}) {
      written.emplace_back(size, static_cast<char>('a' + written.size() % 26));
      file.append(written.back() + '\n');
    }
  }
  std::vector<std::string> lines;
  const auto keep = [&](std::string_view line) { lines.emplace_back(line); };
  EXPECT_EQ(read_lines(dir.metrics(), 0, keep), size_of(dir.metrics()));
  EXPECT_TRUE(lines == written);  // EXPECT_EQ would print megabytes
}

TEST_F(Records, ALongerLineComesInPiecesAndHidesNoLaterOne) {
  AppendFile(dir.metrics()).append("a\n" + std::string((8U << 20) + 5, 'b') + "\ncc\n");
  std::vector<std::size_t> sizes;
  read_lines(dir.metrics(), 0, [&](std::string_view line) { sizes.push_back(line.size()); });
  EXPECT_THAT(sizes, testing::ElementsAre(1, 4U << 20, 4U << 20, 5, 2));
}

TEST_F(Records, AFileIsReadFromAnOffsetUpToALimit) {
  EXPECT_EQ(read_file(dir.metrics()), std::nullopt);
  const std::string text = std::string(4096, 'a') + std::string(4096, 'b');
  AppendFile(dir.metrics()).append(text);
  for (const std::size_t offset : {0, 1, 4096, 8192}) {
    for (const std::size_t limit : {0, 1, 4096, 4097, 8192, 9000})
      EXPECT_EQ(read_file(dir.metrics(), offset, limit), text.substr(offset, limit));
  }
}

TEST_F(Records, ATornEventHidesNoLaterOne) {
  EventLog(dir).attempt_started(0, {"a"});
  AppendFile(dir.events()).append(R"({"event":"finished","sta)");
  EventLog next(dir);
  next.attempt_started(1, {"a", "b"});
  next.rank_ended({1, "b", 3, {}, R"({"samples":5,"rank":9})"});
  next.finished({Status::failed, false, Failure{"why", 1, "b", 3}});

  const History history = read_history(dir);
  ASSERT_EQ(history.attempts.size(), 2U);
  EXPECT_EQ(history.attempts[1].ranks[1].report, R"({"samples":5})");
  EXPECT_EQ(history.outcome.value().exit_code(), 3);
}

TEST_F(Records, UsedRestartsSurviveAnInterruptionButNotAnEnd) {
  EventLog log(dir);
  log.attempt_started(0, {"a"});
  log.restarting({"crash"}, true);
  log.attempt_started(1, {"a"});
  log.finished({Status::cancelled, true, Failure{"preempted"}});
  EXPECT_EQ(read_history(dir).restarts_used, 1);
  log.attempt_started(2, {"a"});
  log.finished({Status::failed, false, Failure{"crash"}});
  EXPECT_EQ(read_history(dir).restarts_used, 0);
}

TEST(CurrentState, TheLaterAccountWins) {
  const Outcome failed{Status::failed};
  const History running{.attempts = {{}}};
  const History ended{.attempts = {{}}, .outcome = failed};
  const History interrupted{.attempts = {{}}, .outcome = Outcome{Status::cancelled, true}};

  EXPECT_EQ(current_state({}, {}).status, Status::queued);
  EXPECT_EQ(current_state({}, running).status, Status::running);
  EXPECT_EQ(current_state({}, ended).status, Status::failed);
  EXPECT_EQ(current_state({.attempts = 1}, ended).status, Status::queued);
  EXPECT_EQ(current_state({.requeued_after = 1}, interrupted).status, Status::queued);
  EXPECT_EQ(current_state({.attempts = 1, .outcome = Outcome{Status::lost}}, running).status,
            Status::lost);
  EXPECT_EQ(current_state({.outcome = Outcome{Status::cancelled}}, running).status,
            Status::running);
}

}  // namespace
}  // namespace xrun::job
