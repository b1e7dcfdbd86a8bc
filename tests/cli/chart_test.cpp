#include "cli/views/chart.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"

namespace xrun::cli {
namespace {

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
      for (const std::string& line : split(text, '\n')) EXPECT_LE(width_of(line), 40U) << text;
    }
  }
}

}  // namespace
}  // namespace xrun::cli
