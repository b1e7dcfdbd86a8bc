#include "runner/search/pruner.hpp"

#include <gtest/gtest.h>

namespace xrun::runner {
namespace {

// Shows the pruner one trial for each loss. The result has an x for each that it stops.
std::string verdicts(Pruner& pruner, std::size_t report, const std::vector<double>& losses) {
  std::string marks;
  for (const double loss : losses) marks += pruner.should_stop(report, loss) ? 'x' : '.';
  return marks;
}

// The reports up to 20 at which the worst of five trials is stopped.
std::vector<std::size_t> judged_reports(const job::SearchSettings& search) {
  const auto pruner = make_pruner(search);
  std::vector<std::size_t> reports;
  for (std::size_t report = 1; report <= 20; ++report) {
    if (verdicts(*pruner, report, {1, 1, 1, 1, 2}) == "....x") reports.push_back(report);
  }
  return reports;
}

TEST(Pruner, IsAbsentByDefault) { EXPECT_EQ(make_pruner({}), nullptr); }

TEST(AshaPruner, JudgesOnlyAtItsRungs) {
  EXPECT_EQ(judged_reports({.pruner = job::PrunerKind::asha}),
            (std::vector<std::size_t>{1, 4, 16}));
  EXPECT_EQ(judged_reports({.pruner = job::PrunerKind::asha, .first_report = 2, .factor = 3}),
            (std::vector<std::size_t>{2, 6, 18}));
}

TEST(AshaPruner, KeepsOnlyTheBestWhileThereAreFew) {
  // With a factor of 4, one place is all there is up to the seventh trial. A tie shares it.
  EXPECT_EQ(verdicts(*make_pruner({.pruner = job::PrunerKind::asha}), 1, {5, 6, 4, 4, 4.5, 1, 2}),
            ".x..x.x");
}

TEST(AshaPruner, KeepsTheBestShare) {
  const auto pruner = make_pruner({.pruner = job::PrunerKind::asha, .factor = 2});
  EXPECT_EQ(verdicts(*pruner, 1, {10, 20, 30}), ".xx");
  EXPECT_EQ(verdicts(*pruner, 1, {15}), ".");  // second of 4, with 2 places
  EXPECT_EQ(verdicts(*pruner, 1, {17}), "x");  // third of 5, with 2 places
  EXPECT_EQ(verdicts(*pruner, 1, {16}), ".");  // third of 6, with 3 places
}

TEST(AshaPruner, ComparesWithinOneRung) {
  const auto pruner = make_pruner({.pruner = job::PrunerKind::asha});
  EXPECT_EQ(verdicts(*pruner, 1, {1}), ".");
  EXPECT_EQ(verdicts(*pruner, 4, {9, 10}), ".x");
}

TEST(MedianPruner, JudgesEveryReportFromTheFirst) {
  EXPECT_EQ(judged_reports({.pruner = job::PrunerKind::median, .first_report = 18}),
            (std::vector<std::size_t>{18, 19, 20}));
}

TEST(MedianPruner, WaitsForFourOthersAtTheSameReport) {
  const auto pruner = make_pruner({.pruner = job::PrunerKind::median});
  EXPECT_EQ(verdicts(*pruner, 1, {1, 2, 3, 4, 5}), "....x");
  EXPECT_EQ(verdicts(*pruner, 2, {1, 2, 3, 99}), "....");
}

TEST(MedianPruner, StopsATrialThatMostOthersBeat) {
  const auto pruner = make_pruner({.pruner = job::PrunerKind::median});
  EXPECT_EQ(verdicts(*pruner, 1, {10, 20, 30, 40}), "....");
  EXPECT_EQ(verdicts(*pruner, 1, {25}), ".");  // 2 of 4 beat it
  EXPECT_EQ(verdicts(*pruner, 1, {26}), "x");  // 3 of 5
  EXPECT_EQ(verdicts(*pruner, 1, {26}), ".");  // 3 of 6, since a tie does not beat it
}

}  // namespace
}  // namespace xrun::runner
