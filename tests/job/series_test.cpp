#include "job/metrics/series.hpp"

#include <gmock/gmock.h>

#include <utility>

namespace xrun::job {
namespace {

using StepsAndValues = std::vector<std::pair<std::int64_t, double>>;

Series series_of(const std::vector<std::pair<std::optional<std::int64_t>, double>>& logged) {
  Series series;
  for (const auto& [step, value] : logged) series.add({"m", step, value});
  return series;
}

StepsAndValues contents_of(Series series) {
  StepsAndValues contents;
  for (const auto [step, value] : series.points()) contents.emplace_back(step, value);
  return contents;
}

TEST(Series, PutsAPointWithNoStepAfterTheHighest) {
  EXPECT_EQ(contents_of(series_of({{{}, 1}, {{}, 2}, {10, 3}, {4, 4}, {{}, 5}})),
            (StepsAndValues{{0, 1}, {1, 2}, {4, 4}, {10, 3}, {11, 5}}));
  EXPECT_EQ(contents_of(series_of({{-5, 1}, {{}, 2}})), (StepsAndValues{{-5, 1}, {-4, 2}}));
  EXPECT_EQ(contents_of(series_of({{INT64_MAX, 1}, {{}, 2}})), (StepsAndValues{{INT64_MAX, 2}}));
}

TEST(Series, KeepsTheLaterValueOfAStep) {
  Series series = series_of({{1, 9}, {5, 1}, {3, 7}, {3, 4}, {1, 3}, {5, 2}});
  EXPECT_EQ(series.size(), 3U);
  EXPECT_EQ(contents_of(series), (StepsAndValues{{1, 3}, {3, 4}, {5, 2}}));
  EXPECT_THAT(series.summary(), testing::FieldsAre(2, 2, 4, 5, 5, 3, 0));
}

TEST(Series, DropsWhatAnEarlierAttemptLoggedFromTheStepOfARestart) {
  Series series = series_of({{1, 5}, {2, 0}, {3, 9}, {4, NAN}});
  series.add({.key = "m", .step = 2, .value = 6, .restarts = 1});
  EXPECT_EQ(contents_of(series), (StepsAndValues{{1, 5}, {2, 6}}));
  EXPECT_THAT(series.summary(), testing::FieldsAre(6, 5, 6, 2, 1, 2, 0));
}

TEST(Series, EndsAtItsHighestStepAndLeavesNanOutOfItsExtremes) {
  const SeriesSummary summary = series_of({{1, NAN}, {2, 5}, {4, NAN}, {3, 6}}).summary();
  EXPECT_THAT(summary, testing::FieldsAre(testing::IsNan(), 5, 6, 4, 2, 3, 0));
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
    falling.add({"m", steps - step, 1.0 * step});
    ASSERT_EQ(falling.summary().max, step);
    repeated.add({"m", step, -1});
    repeated.add({"m", step, 1.0 * step});
    ASSERT_EQ(repeated.summary().min, 0);
  }
}

}  // namespace
}  // namespace xrun::job
