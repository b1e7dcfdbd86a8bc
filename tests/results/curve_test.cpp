#include "results/curves/curve.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/files.hpp"
#include "base/host.hpp"
#include "results/curves/summaries.hpp"

namespace xrun::results {
namespace {

bool is_same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST(Curve, AgreesWithItsSummaryHoweverTheLinesArrive) {
  EXPECT_TRUE(rc::check([] {
    const ScratchDir scratch;
    const job::JobDir dir{scratch.path()};
    AppendFile file(dir.metrics());
    CurveReader reader(dir.path, {"m"});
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

      reader.update();
      const auto points = reader.points("m");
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

}  // namespace
}  // namespace xrun::results
