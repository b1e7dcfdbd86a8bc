#include "runner/db/curve.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "config/text.hpp"
#include "launchers/system/host.hpp"
#include "runner/db/summaries.hpp"
#include "runner/terminal/chart.hpp"

namespace xrun::runner {
namespace {

bool is_same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST(Curve, AgreesWithItsSummaryHoweverTheLinesArrive) {
  EXPECT_TRUE(rc::check([] {
    const launchers::ScratchDir scratch;
    const job::JobDir dir{scratch.path()};
    job::AppendFile file(dir.metrics());
    CurveReader reader(dir.path, "m");
    MetricSummaries summaries;
    std::string cursor;
    std::map<std::int64_t, double> expected;
    for (int lines = *rc::gen::inRange(1, 30); lines-- > 0;) {
      const std::string value =
          *rc::gen::element<std::string>("1", "2", "3", "4", "NaN", "-Infinity");
      std::int64_t step = expected.empty() ? 0 : expected.rbegin()->first + 1;
      if (*rc::gen::inRange(0, 5) == 1) {
        file.append("{\"m\": " + value + "}\n");
      } else {
        step = *rc::gen::inRange(-2, 6);
        file.append("{\"step\": " + std::to_string(step) + ", \"m\": " + value + "}\n");
      }
      expected[step] = std::stod(value);
      if (lines > 0 && *rc::gen::arbitrary<bool>()) continue;

      const auto points = reader.read();
      RC_ASSERT(std::ranges::equal(points, expected, [](CurvePoint point, const auto& entry) {
        return point.step == entry.first && is_same_number(point.value, entry.second);
      }));
      double lowest = NAN;
      double highest = NAN;
      for (const CurvePoint point : points) {
        lowest = std::fmin(lowest, point.value);
        highest = std::fmax(highest, point.value);
      }
      update_summaries(dir, summaries, cursor);
      RC_ASSERT(is_same_number(summaries.at("m").last, points.back().value));
      RC_ASSERT(is_same_number(summaries.at("m").min, lowest));
      RC_ASSERT(is_same_number(summaries.at("m").max, highest));
    }
  }));
}

TEST(Curve, KeepsItsEndsAndSpikesWhenThinnedOut) {
  std::vector<CurvePoint> points;
  points.reserve(100'000);
  for (std::int64_t step = 0; step < 100'000; ++step) points.push_back({step, std::sin(step)});
  points[777].value = 50;
  points[778].value = -50;
  points[779].value = NAN;
  points[60'001].value = 2;
  for (const std::size_t limit : {8, 100, 2001}) {
    std::vector<std::int64_t> steps;
    for (const CurvePoint point : thin_out(points, limit)) steps.push_back(point.step);
    EXPECT_LE(steps.size(), limit);
    EXPECT_EQ(std::ranges::adjacent_find(steps, std::greater_equal()), steps.end());
    EXPECT_THAT(steps, testing::IsSupersetOf({0, 777, 778, 779, 60'001, 99'999}));
  }
}

std::vector<std::string> labels_of(const std::vector<Tick>& ticks) {
  std::vector<std::string> labels;
  std::ranges::transform(ticks, std::back_inserter(labels), &Tick::label);
  return labels;
}

TEST(Chart, HasRoundTicksAndBreaksAtWhatItCannotDraw) {
  using testing::ElementsAre;
  Chart chart{"m", {{"a", {{0, 0.001}, {1, 0.5}, {2, NAN}, {3, 1}, {4, 0}}}}};
  EXPECT_THAT(labels_of(lay_out(chart).x_ticks), ElementsAre("0", "1", "2", "3", "4"));
  EXPECT_THAT(labels_of(lay_out(chart).y_ticks), ElementsAre("0", "0.2", "0.4", "0.6", "0.8", "1"));
  EXPECT_THAT(lay_out(chart).strokes[0], ElementsAre(testing::SizeIs(2), testing::SizeIs(2)));
  chart.is_logarithmic = true;
  EXPECT_THAT(labels_of(lay_out(chart).y_ticks), ElementsAre("0.001", "0.01", "0.1", "1"));
  EXPECT_THAT(lay_out(chart).strokes[0], ElementsAre(testing::SizeIs(2), testing::SizeIs(1)));
}

TEST(Chart, FitsTheScreenWhateverTheValues) {
  const Screen screen{.is_terminal = true, .columns = 40, .rows = 5};
  for (const auto& [low, high] : std::map<double, double>{
           {1, 1}, {-1.7e308, 1.7e308}, {5e-324, 1e-323}, {2, std::nextafter(2, 3)}}) {
    for (const bool is_logarithmic : {false, true}) {
      const std::string text = draw_on_terminal(
          {"m", {{"a", {{INT64_MIN, low}, {INT64_MAX, high}}}}, is_logarithmic}, screen);
      for (const std::string& line : config::split(text, '\n'))
        EXPECT_LE(width_of(line), 40U) << text;
    }
  }
}

}  // namespace
}  // namespace xrun::runner
