#include "job/metrics/series.hpp"

#include <gmock/gmock.h>

#include <utility>

#include "job/metrics/series_set.hpp"

namespace xrun::job {
namespace {

using StepsAndValues = std::vector<std::pair<std::int64_t, double>>;

// The series of one writer.
struct Logged : SeriesSet<Series> {
  Series& operator[](std::string_view key) { return *named().series.find(key)->second.at(0); }
};

Logged series_of(const std::vector<std::pair<std::optional<std::int64_t>, double>>& points) {
  Logged logged;
  for (const auto& [step, value] : points) logged.add({"m", step, value});
  return logged;
}

StepsAndValues contents_of(Logged logged, std::string_view key = "m") {
  StepsAndValues contents;
  for (const auto [step, value] : logged[key].points()) contents.emplace_back(step, value);
  return contents;
}

TEST(Series, PutsAPointWithNoStepAfterTheHighest) {
  EXPECT_EQ(contents_of(series_of({{{}, 1}, {{}, 2}, {10, 3}, {4, 4}, {{}, 5}})),
            (StepsAndValues{{0, 1}, {1, 2}, {4, 4}, {10, 3}, {11, 5}}));
  EXPECT_EQ(contents_of(series_of({{-5, 1}, {{}, 2}})), (StepsAndValues{{-5, 1}, {-4, 2}}));
  EXPECT_EQ(contents_of(series_of({{INT64_MAX, 1}, {{}, 2}})), (StepsAndValues{{INT64_MAX, 2}}));
}

TEST(Series, KeepsTheLaterValueOfAStep) {
  Logged series = series_of({{1, 9}, {5, 1}, {3, 7}, {3, 4}, {1, 3}, {5, 2}});
  EXPECT_EQ(contents_of(series), (StepsAndValues{{1, 3}, {3, 4}, {5, 2}}));
  EXPECT_THAT(series["m"].summary(), testing::FieldsAre(2, 2, 4, 5, 5, 3, 1));
}

TEST(Series, DropsWhatAnEarlierAttemptLoggedFromTheStepOfARestart) {
  Logged series = series_of({{1, 5}, {2, 0}, {3, 9}, {4, NAN}});
  series.add({.key = "m", .step = 2, .value = 6, .restarts = 1});
  EXPECT_EQ(contents_of(series), (StepsAndValues{{1, 5}, {2, 6}}));
  EXPECT_THAT(series["m"].summary(), testing::FieldsAre(6, 5, 6, 2, 1, 2, 1));
}

TEST(Series, ARestartAlsoDropsTheKeysThatTheNewAttemptHasNotLoggedYet) {
  Logged logged;
  for (int step = 1; step <= 4; ++step) {
    logged.add({"loss", step, 1.0 / step});
    if (step % 2 == 0) logged.add({"accuracy", step, 1.0 * step});
  }
  logged.add({.key = "loss", .step = 3, .value = 7, .restarts = 1});
  EXPECT_EQ(contents_of(logged, "accuracy"), (StepsAndValues{{2, 2}}));
}

TEST(Series, StepsThatStartAgainInOneAttemptGetANotice) {
  EXPECT_THAT(series_of({{0, 5}, {1, 4}, {2, 3}, {0, 2}, {1, 1}}).named().notices,
              testing::ElementsAre(testing::StartsWith("'m' was logged again")));
  EXPECT_THAT(series_of({{0, 5}, {0, 5}, {0, 5}, {1, 4}}).named().notices, testing::IsEmpty());
}

TEST(Series, AttemptsThatEndWithinOneSecondGetNoNotice) {
  Logged logged;
  for (const double used : {0.1, 0.2, 0.3, 0.4}) logged.add({"system/cpu_seconds", 0, used});
  EXPECT_THAT(logged.named().notices, testing::IsEmpty());
}

TEST(Series, APurgeDropsFromItsStepOn) {
  Logged logged = series_of({{1, 5}, {2, 0}, {3, 9}});
  logged.add({.step = 2, .kind = MetricPoint::Kind::purge});
  EXPECT_EQ(contents_of(logged), (StepsAndValues{{1, 5}}));
}

TEST(Series, TheMeanOfRepeatsEndsInTheMeanOfTheirLastValues) {
  const std::vector<SeriesPoint> longer{{0, 0}, {1, 2}, {3, 6}};
  const std::vector<SeriesPoint> shorter{{1, 4}, {2, 8}};
  StepsAndValues mean;
  for (const auto [step, value] : mean_of({longer, shorter})) mean.emplace_back(step, value);
  EXPECT_EQ(mean, (StepsAndValues{{1, 3}, {2, 5}, {3, 7}}));
}

TEST(Series, EndsAtItsHighestStepAndLeavesNanOutOfItsExtremes) {
  const SeriesSummary summary = series_of({{1, NAN}, {2, 5}, {4, NAN}, {3, 6}})["m"].summary();
  EXPECT_THAT(summary, testing::FieldsAre(testing::IsNan(), 5, 6, 4, 2, 3, 1));
}

TEST(SeriesSummary, SaysWhenAnExtremeIsReplaced) {
  SeriesSummary summary;
  for (const SeriesPoint point : {SeriesPoint{1, 1}, {2, 5}, {3, 9}, {2, 6}, {1, 0}, {3, 9}})
    EXPECT_TRUE(summary.add(point));
  EXPECT_FALSE(SeriesSummary(summary).add({1, 2}));
  EXPECT_FALSE(SeriesSummary(summary).add({3, NAN}));
}

// If the work were quadratic, this would run into the suite's time limit.
TEST(Series, IsSummarisedAfterEachPointInLinearTime) {
  constexpr int steps = 400'000;
  Series falling;
  Series repeated;
  for (int step = 0; step < steps; ++step) {
    falling.put({steps - step, 1.0 * step});
    ASSERT_EQ(falling.summary().max, step);
    repeated.put({step, -1});
    repeated.put({step, 1.0 * step});
    ASSERT_EQ(repeated.summary().min, 0);
  }
}

}  // namespace
}  // namespace xrun::job
