#include "runner/search/trial.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/host.hpp"
#include "results/curves/curve.hpp"
#include "results/curves/summaries.hpp"

namespace xrun::runner {
namespace {

// Records what it is shown, and stops a trial whose loss is over 100.
struct RecordingPruner : Pruner {
  std::vector<std::string> shown;

  bool should_stop(std::size_t report, double loss) override {
    shown.push_back(fmt::format("{}:{}", report, loss));
    return loss > 100;
  }
};

std::string metric_line(std::optional<std::int64_t> step, std::string_view value) {
  return fmt::format("{{{}\"m\": {}}}\n", step ? fmt::format("\"step\": {}, ", *step) : "", value);
}

class TrialTest : public testing::Test {
 protected:
  Result log(Trial& trial, const std::vector<std::pair<int, std::string>>& points,
             std::size_t repeat = 0) {
    const job::JobDir dir{repeat == 0 ? dir_.path : other_.path()};
    for (const auto& [step, value] : points)
      AppendFile(dir.metrics()).append(metric_line(step, value));
    trial.read(dir, names_, repeat);
    return trial.result();
  }

  ScratchDir scratch_;
  ScratchDir other_;  // for a second repeat
  job::JobDir dir_{scratch_.path()};
  RecordingPruner pruner_;
  std::set<std::string> names_;
};

TEST_F(TrialTest, ShowsThePrunerEachReportOnce) {
  Trial trial({.metric = "m"}, &pruner_);
  log(trial, {{10, "5"}, {20, "4"}, {30, "8"}});
  EXPECT_EQ(log(trial, {{20, "7"}, {30, "6"}, {40, "3"}}).loss, 3);  // after a restart
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:5", "2:4", "3:8", "4:3"));
}

TEST_F(TrialTest, ShowsThePrunerTheBestSoFarIfThatIsItsScore) {
  Trial trial({.metric = "m", .maximize = true, .reduce_best = true}, &pruner_);
  EXPECT_EQ(log(trial, {{1, "5"}, {2, "8"}, {3, "6"}}).loss, -8);
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:-5", "2:-8", "3:-8"));
}

TEST_F(TrialTest, IgnoresWhatItLogsAfterItWasPruned) {
  Trial trial({.metric = "m"}, &pruner_);
  EXPECT_THAT(log(trial, {{1, "5"}, {2, "200"}, {3, "1"}}),
              testing::FieldsAre(200, 2, testing::IsEmpty()));
  EXPECT_THAT(log(trial, {{4, "0"}}), testing::FieldsAre(200, 2, testing::IsEmpty()));
  EXPECT_TRUE(trial.is_pruned());
}

TEST_F(TrialTest, IsPrunedAtTheReportThatIsNaNWhateverItsScore) {
  Trial trial({.metric = "m", .reduce_best = true}, &pruner_);
  EXPECT_THAT(log(trial, {{1, "5"}, {2, "NaN"}, {3, "1"}}),
              testing::FieldsAre(testing::IsNan(), 2, testing::IsEmpty()));
  EXPECT_TRUE(trial.has_diverged());
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:5"));
}

TEST_F(TrialTest, IsNotStoppedForTheNaNOfAnAttemptThatHasFailed) {
  Trial trial({.metric = "m"}, &pruner_);
  log(trial, {{1, "5"}, {2, "NaN"}, {3, "NaN"}});
  trial.end(0, job::Status::failed);
  log(trial, {});
  EXPECT_FALSE(trial.is_pruned());
  EXPECT_EQ(log(trial, {{2, "4"}, {3, "3"}, {4, "2"}}).loss, 2);
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:5", "4:2"));
  EXPECT_EQ(log(trial, {{5, "NaN"}}).pruned_at, 5U);
}

TEST_F(TrialTest, ShowsThePrunerAnInfinityAsTheWorst) {
  Trial trial({.metric = "m", .maximize = true}, &pruner_);
  log(trial, {{1, "Infinity"}});
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:inf"));
}

TEST_F(TrialTest, ShowsThePrunerTheMeanOfItsRepeats) {
  Trial trial({.metric = "m", .repeats = 2}, &pruner_);
  EXPECT_THAT(log(trial, {{1, "150"}, {2, "8"}}).loss, testing::IsNan());
  EXPECT_THAT(pruner_.shown, testing::IsEmpty());
  log(trial, {{10, "10"}, {20, "6"}, {30, "2"}}, 1);
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:80", "2:7"));
  trial.end(0, job::Status::succeeded);  // it has stopped early, and counts with its last value
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:80", "2:7", "3:5"));
  EXPECT_FALSE(trial.is_complete());
  trial.end(1, job::Status::succeeded);
  EXPECT_TRUE(trial.is_complete());
  EXPECT_EQ(trial.result().loss, 5);
}

TEST_F(TrialTest, DivergesWithAnyOfItsRepeats) {
  Trial trial({.metric = "m", .repeats = 2}, &pruner_);
  EXPECT_EQ(log(trial, {{1, "1"}, {2, "NaN"}}, 1).pruned_at, 2U);
}

TEST_F(TrialTest, HasNoScoreUntilItHasOneForEachObjective) {
  Trial trial({.metric = "m", .more_goals = {{"acc", true}}}, nullptr);
  EXPECT_THAT(log(trial, {{1, "5"}}).loss, testing::IsNan());
  EXPECT_EQ(trial.gap_in(0).value().metric, "acc");
  AppendFile(dir_.metrics()).append("{\"acc\": 0.5}\n");
  EXPECT_THAT(log(trial, {}), testing::FieldsAre(5, Result::never, testing::ElementsAre(-0.5)));
}

TEST_F(TrialTest, NotesTheNamesOfOtherMetrics) {
  Trial trial({.metric = "other"}, nullptr);
  EXPECT_THAT(log(trial, {{1, "5"}}).loss, testing::IsNan());
  EXPECT_FALSE(trial.has_reported());
  EXPECT_THAT(names_, testing::ElementsAre("m"));
}

TEST_F(TrialTest, StartsAgainInAnotherDirectory) {
  Trial trial({.metric = "m"}, &pruner_);
  const ScratchDir mirror;
  for (const job::JobDir& dir : {job::JobDir{mirror.path()}, dir_}) {
    AppendFile(dir.metrics()).append(metric_line({}, "5") + metric_line({}, "4"));
    trial.read(dir, names_);
  }
  EXPECT_THAT(pruner_.shown, testing::ElementsAre("1:5", "2:4"));
}

bool is_same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

using Curve = std::map<std::int64_t, double>;

int between(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

// One of a job's logs, and beside it the series that the manual says it has.
struct RandomLog {
  Path file;
  Curve expected;
  int rewrites = 0;
  bool has_restarted = false;  // since the last point

  void log(std::optional<std::int64_t> step) {
    const auto value = *rc::gen::element<std::string>("1", "2", "3", "4", "5", "6", "NaN",
                                                      "Infinity", "-Infinity");
    AppendFile(file).append(metric_line(step, value));
    if (std::exchange(has_restarted, false) && step)
      expected.erase(expected.lower_bound(*step), expected.end());
    expected[step.value_or(expected.empty() ? 0 : expected.rbegin()->first + 1)] = std::stod(value);
  }

  // The points may begin at any step.
  void log_some() {
    create_directories(file.parent_path());
    if (between(0, 9) == 9) {
      write_atomically(file, fmt::format("{{\"rewrite\": {}}}\n", ++rewrites));
      expected.clear();
    }
    const bool has_steps = between(0, 3) > 0;
    const int pace = between(-1, 3);
    for (int step = between(-2, 10), count = between(1, 6); count > 0; --count, step += pace)
      log(has_steps ? std::optional<std::int64_t>(step) : std::nullopt);
  }
};

// A job that has its own log, or one for each of some folds.
struct RandomJob {
  job::JobDir dir;
  std::vector<RandomLog> logs;
  Curve expected;

  explicit RandomJob(const Path& folder) : dir{folder} {
    for (int fold = between(0, 3); fold > 0; --fold)
      logs.push_back({folder / fmt::format("fold{}", fold) / "metrics.jsonl"});
    if (logs.empty()) logs.push_back({dir.metrics()});
  }

  // Logs some points, in a new attempt or in the last one.
  void log_some() {
    if (between(0, 1) == 1) {
      job::note_restart(dir);
      for (RandomLog& log : logs) log.has_restarted = true;
    }
    for (RandomLog& log : logs) {
      if (log.expected.empty() || between(0, 2) > 0 || logs.size() == 1) log.log_some();
    }
    expected.clear();
    for (const RandomLog& log : logs) {
      for (const auto& [step, value] : log.expected) add_mean_at(step);
    }
  }

  // Each fold counts with its latest value, once all have begun.
  void add_mean_at(std::int64_t step) {
    double sum = 0;
    for (const RandomLog& log : logs) {
      const auto after = log.expected.upper_bound(step);
      if (after == log.expected.begin()) return;
      sum += std::prev(after)->second;
    }
    expected[step] = sum / static_cast<double>(logs.size());
  }
};

TEST(SearchIndexAndCurve, AgreeOnAnyHistoryHoweverItArrives) {
  EXPECT_TRUE(rc::check([] {
    const ScratchDir scratch;
    RandomJob job(scratch.path());
    Trial by_last({.metric = "m"}, nullptr);
    Trial by_min({.metric = "m", .reduce_best = true}, nullptr);
    Trial by_max({.metric = "m", .maximize = true, .reduce_best = true}, nullptr);
    std::set<std::string> names;
    results::CurveReader curve(job.dir.path, {"m"});
    results::MetricSummaries index;
    std::string cursor;
    for (int attempts = *rc::gen::inRange(1, 12); attempts-- > 0;) {
      job.log_some();
      if (attempts > 0 && *rc::gen::arbitrary<bool>()) continue;

      const auto [last_step, last] = *job.expected.rbegin();
      double min = NAN;
      double max = NAN;
      for (const auto& [step, value] : job.expected) {
        min = std::fmin(min, value);
        max = std::fmax(max, value);
      }
      curve.update();
      RC_ASSERT(
          std::ranges::equal(curve.points("m"), job.expected, [](auto point, const auto& entry) {
            return point.step == entry.first && is_same_value(point.value, entry.second);
          }));

      results::update_summaries(job.dir, index, cursor);
      const auto& indexed = index.at("m");
      RC_ASSERT(indexed.last_step == last_step);
      RC_ASSERT(is_same_value(indexed.last, last));
      RC_ASSERT(is_same_value(indexed.min, min));
      RC_ASSERT(is_same_value(indexed.max, max));
      RC_ASSERT(is_same_value(job.expected.at(indexed.min_step), min));
      RC_ASSERT(is_same_value(job.expected.at(indexed.max_step), max));

      for (const auto& [trial, loss] :
           {std::pair(&by_last, last), {&by_min, min}, {&by_max, -max}}) {
        trial->read(job.dir, names);
        RC_ASSERT(is_same_value(trial->result().loss, std::isfinite(loss) ? loss : NAN));
      }
    }
  }));
}

}  // namespace
}  // namespace xrun::runner
