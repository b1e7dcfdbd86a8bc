#include "results/curves/band.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace xrun::results {
namespace {

using Curves = std::vector<std::vector<CurvePoint>>;

TEST(Band, InterpolatesWithinACurveAndNeverBeyondIt) {
  const auto band = band_of(Curves{{{0, 0}, {4, 8}}, {{1, 4}, {6, 9}}, {}}, 100);
  std::vector<std::tuple<std::int64_t, int, double>> found;
  found.reserve(band.size());
  for (const auto& [step, spread] : band) found.emplace_back(step, spread.count, spread.mean);
  EXPECT_EQ(found, (decltype(found){{0, 1, 0}, {1, 2, 3}, {4, 2, 7.5}, {6, 1, 9}}));
  EXPECT_TRUE(std::isnan(band[0].spread.deviation));
  EXPECT_DOUBLE_EQ(band[1].spread.deviation, std::sqrt(2));
}

TEST(Band, HidesNoRunThatDiverged) {
  const auto band = band_of(Curves{{{0, 1}, {2, NAN}}, {{0, 1}, {1, 1}, {2, 1}}}, 100);
  EXPECT_EQ(band[0].spread.mean, 1);
  EXPECT_TRUE(std::isnan(band[1].spread.mean) && std::isnan(band[2].spread.mean));
}

TEST(Band, OfLongCurvesIsShortAndKeepsASpike) {
  Curves curves(2);
  for (int step = 0; step < 100'000; ++step)
    curves[step % 2].push_back({step, step == 777 ? 9. : 1});
  const auto band = band_of(curves, 200);
  EXPECT_LE(band.size(), 200U);
  EXPECT_EQ(std::ranges::find(band, 777, &BandPoint::step)->spread.mean, 5);
}

TEST(Spread, OfEqualNumbersIsZero) {
  const Spread spread = Spread::of(std::vector(10, 0.1));
  EXPECT_EQ(spread.mean, 0.1);
  EXPECT_EQ(spread.deviation, 0);
}

}  // namespace
}  // namespace xrun::results
