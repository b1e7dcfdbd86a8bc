#include "results/best.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>

#include "results/pareto.hpp"

namespace xrun::results {
namespace {

using job::Status;
using testing::ElementsAre;
using testing::HasSubstr;

struct SweepOfRuns {
  job::SweepManifest manifest;
  std::vector<Run> runs;

  void add(std::vector<std::string> swept, const std::map<std::string, double>& metrics,
           Status status = Status::succeeded) {
    Run run{.index = static_cast<int>(runs.size()), .status = status, .swept = std::move(swept)};
    for (const auto& [name, value] : metrics) run.summaries[name].add({1, value});
    runs.push_back(std::move(run));
  }
  int best(const std::string& by = "") const { return choose_best("s", manifest, runs, by).index; }
  std::string refusal(const std::string& by = "") const {
    try {
      return "none, but " + std::to_string(best(by));
    } catch (const UsageError& error) {
      return error.what();
    }
  }
};

TEST(BestRun, HasSucceededWithAFiniteScore) {
  SweepOfRuns sweep{{.search = job::SearchSettings{.metric = "m", .maximize = true}}};
  sweep.add({}, {{"m", NAN}});
  sweep.add({}, {{"m", INFINITY}});
  sweep.add({}, {{"other", 9}});
  for (const Status status : {Status::failed, Status::pruned, Status::running, Status::cancelled})
    sweep.add({}, {{"m", 9}}, status);
  EXPECT_THAT(sweep.refusal(), HasSubstr("none has succeeded with a finite m"));
  for (const double value : {1, 2, 2}) sweep.add({}, {{"m", value}});
  EXPECT_EQ(sweep.best(), 8);
  EXPECT_EQ(sweep.best("m"), 7);
  EXPECT_THAT(choose_best("s", sweep.manifest, sweep.runs, "").notices,
              ElementsAre(HasSubstr("best so far")));
}

TEST(BestRun, IsNeverGuessed) {
  SweepOfRuns sweep;
  sweep.add({}, {{"val/acc", 0.5}, {"duration", 2}});
  sweep.add({}, {{"val/acc", 0.9}, {"duration", 1}});
  EXPECT_THAT(sweep.refusal(), HasSubstr("one of: val/acc, duration."));
  EXPECT_THAT(sweep.refusal("val/ac"), HasSubstr("Did you mean 'val/acc'?"));
  EXPECT_EQ(sweep.best("val/acc"), 0);
  EXPECT_EQ(sweep.best("-val/acc"), 1);
  EXPECT_EQ(sweep.best("duration"), 1);
  sweep.runs[0].summaries["val/acc"].add({0, 1});
  EXPECT_EQ(sweep.best("-max(val/acc)"), 0);
  EXPECT_THAT(best_runs(sweep.manifest, sweep.runs), ElementsAre());
  EXPECT_THAT(best_runs(sweep.manifest, sweep.runs, "absent"), ElementsAre());
}

TEST(BestRun, BelongsToTheWholeTrialWithTheBestMean) {
  SweepOfRuns sweep{
      {.search = job::SearchSettings{.metric = "m", .average_over = {"seed"}, .repeats = 2}}};
  sweep.add({"+seed=1", "x=lucky"}, {{"m", 0}});
  sweep.add({"+seed=1", "x=good"}, {{"m", 4}});
  sweep.add({"+seed=1", "x=crashes"}, {{"m", 1}});
  sweep.add({"+seed=1", "x=alone"}, {{"m", 1}});
  sweep.add({"+seed=2", "x=lucky"}, {{"m", 9}});
  sweep.add({"+seed=2", "x=good"}, {{"m", 3}});
  sweep.add({"+seed=2", "x=crashes"}, {{"m", 1}}, Status::failed);
  sweep.add({"+seed=1", "x=good"}, {{"m", 99}});  // a new trial of the same values
  EXPECT_EQ(sweep.best(), 5);
  EXPECT_THAT(best_runs(sweep.manifest, sweep.runs), ElementsAre(1, 5));
}

TEST(BestRun, IsOneOfAFrontWithSeveralObjectives) {
  SweepOfRuns sweep{
      {.search = job::SearchSettings{.metric = "time", .more_goals = {{"acc", true}}}}};
  sweep.add({}, {{"time", 3}, {"acc", 0.9}});
  sweep.add({}, {{"time", 2}, {"acc", 0.9}});
  sweep.add({}, {{"time", 1}, {"acc", 0.5}});
  sweep.add({}, {{"time", 0}});
  EXPECT_THAT(sweep.refusal(), HasSubstr("Add --by time or --by -acc"));
  EXPECT_THAT(best_runs(sweep.manifest, sweep.runs), ElementsAre(1, 2));
  EXPECT_EQ(sweep.best("-acc"), 1);  // the tie goes to the run on the front
}

TEST(ParetoFront, HoldsExactlyThoseThatNoneBeats) {
  EXPECT_TRUE(rc::check([](std::uint8_t count) {
    std::vector<Losses> all(count % 30, Losses(*rc::gen::element(1, 2, 3, 4)));
    for (Losses& losses : all) {
      for (double& loss : losses) loss = *rc::gen::element(0, 1, 2, 3);
    }
    std::vector<std::size_t> expected(all.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<std::size_t> front = pareto_front(all, expected);
    std::erase_if(expected, [&](std::size_t i) {
      return std::ranges::any_of(all, [&](const Losses& other) {
        return other != all[i] && std::ranges::equal(other, all[i], std::less_equal());
      });
    });
    std::ranges::sort(front);
    RC_ASSERT(front == expected);
  }));
}

}  // namespace
}  // namespace xrun::results
