#include "trainer/progress.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace xrun::trainer {
namespace {

std::vector<bool> record_all(Progress& progress, std::initializer_list<double> scores,
                             bool maximize, std::int64_t keep) {
  std::vector<bool> kept;
  for (const double score : scores) {
    ++progress.step;
    kept.push_back(progress.record(score, maximize, keep));
  }
  return kept;
}

TEST(Progress, KeepsTheBestAndTheEarlierOfEquals) {
  Progress progress;
  EXPECT_EQ(record_all(progress, {3, 1, 2, 2, NAN, 5}, false, 2),
            (std::vector{true, true, true, false, false, false}));
  ASSERT_EQ(progress.best.size(), 2);
  EXPECT_EQ(progress.best[0].step, 2);
  EXPECT_EQ(progress.best[1].step, 3);
  EXPECT_EQ(progress.epochs_without_gain, 4);
}

TEST(Progress, CountsEpochsWithoutGainEvenIfNothingIsKept) {
  Progress progress;
  EXPECT_EQ(record_all(progress, {1, 0, 2, 1}, true, 0), std::vector(4, false));
  EXPECT_EQ(progress.epochs_without_gain, 1);
  EXPECT_EQ(progress.best_score, 2);
}

TEST(Progress, SurvivesBeingSaved) {
  Progress progress{.epoch = 7};
  record_all(progress, {0.25, 0.5}, false, 3);
  const auto restored = Progress::from_value(progress.to_value());
  EXPECT_EQ(restored.to_value(), progress.to_value());
  EXPECT_EQ(restored.epoch, 7);
  EXPECT_EQ(restored.epochs_without_gain, 1);
  EXPECT_EQ(restored.best.at(1).score, 0.5);
}

}  // namespace
}  // namespace xrun::trainer
