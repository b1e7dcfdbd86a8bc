#include "results/fanova.hpp"

#include <gmock/gmock.h>

#include <functional>
#include <random>

namespace xrun::results {
namespace {

using Surface = std::function<double(const job::Point&)>;

std::vector<double> shares_at(const std::vector<job::Point>& points, const Surface& surface) {
  std::vector<double> scores;
  scores.reserve(points.size());
  for (const job::Point& point : points) scores.push_back(surface(point));
  return variance_shares(points, scores);
}

std::vector<job::Point> scattered(std::size_t count, std::size_t dimensions) {
  std::mt19937 random(count);
  std::vector<job::Point> points(count, job::Point(dimensions));
  for (job::Point& point : points) {
    for (double& position : point) position = std::ldexp(random(), -32);
  }
  return points;
}

auto share_of(double expected, double margin = 1e-9) {
  return testing::DoubleNear(expected, margin);
}

TEST(Fanova, IsExactOnAGrid) {
  const std::vector<job::Point> grid{{0.25, 0.25}, {0.25, 0.75}, {0.75, 0.25}, {0.75, 0.75}};
  EXPECT_THAT(variance_shares(grid, {0, 1, 3, 4}),
              testing::ElementsAre(share_of(0.9), share_of(0.1)));
  EXPECT_THAT(variance_shares(grid, {0, 1, 1, 0}), testing::ElementsAre(share_of(0), share_of(0)));
  EXPECT_THAT(variance_shares(grid, {0, 0, 0, -1e300}), testing::Each(share_of(1.0 / 3)));
}

TEST(Fanova, NoKeyGainsByComingFirst) {
  std::vector<job::Point> twins = scattered(50, 1);
  for (job::Point& point : twins) point.push_back(point.front());
  const auto shares = shares_at(twins, [](const job::Point& at) { return at[0]; });
  EXPECT_THAT(shares.at(0), share_of(shares.at(1), 0.2));
}

TEST(Fanova, EstimatesTheSharesOfASum) {
  const auto sum = [](const job::Point& at) { return (2 * at[0]) + at[2]; };
  EXPECT_THAT(shares_at(scattered(400, 3), sum),
              testing::ElementsAre(share_of(0.8, 0.05), share_of(0, 0.01), share_of(0.2, 0.05)));
}

TEST(Fanova, FindsTheOneKeyThatCountsInFewTrials) {
  for (std::size_t count = 12; count <= 30; ++count) {
    const auto shares = shares_at(scattered(count, 3),
                                  [](const job::Point& at) { return std::pow(at[1] - 0.2, 2); });
    EXPECT_GT(shares.at(1), std::max(shares[0], shares[2])) << count;
  }
}

TEST(Fanova, GivesAKeyNoCreditForBeingAbsent) {
  std::vector<job::Point> points = scattered(60, 2);
  for (job::Point& point : points) {
    point[0] = point[0] < 0.5 ? 0.25 : 0.75;
    if (point[0] < 0.5) point[1] = job::Dimension::absent;
  }
  EXPECT_THAT(shares_at(points, [](const job::Point& at) { return at[0]; }),
              testing::ElementsAre(share_of(1), share_of(0)));
}

TEST(Fanova, SaysNothingOfTooFewOrEqualScores) {
  EXPECT_THAT(shares_at(scattered(5, 2), [](const job::Point& at) { return at[0]; }),
              testing::IsEmpty());
  EXPECT_THAT(shares_at(scattered(50, 2), [](const job::Point&) { return 0.1; }),
              testing::IsEmpty());
  EXPECT_THAT(variance_shares({}, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace xrun::results
