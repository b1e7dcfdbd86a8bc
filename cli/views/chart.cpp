#include "cli/views/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// An axis computes in long double, where the distance between any two doubles is finite.
class Axis {
 public:
  explicit Axis(bool is_logarithmic) : is_logarithmic_(is_logarithmic) {}

  bool can_show(double value) const {
    return std::isfinite(value) && (!is_logarithmic_ || value > 0);
  }
  bool is_empty() const { return low_ > high_; }

  void include(double value) {
    low_ = std::min(low_, scaled(value));
    high_ = std::max(high_, scaled(value));
  }

  double place_of(long double value) const {
    return low_ == high_ ? 0.5 : static_cast<double>((scaled(value) - low_) / (high_ - low_));
  }

  // Puts ticks at round numbers, no closer than `finest`.
  std::vector<Tick> ticks(long double finest = 0) const {
    const long double low = unscaled(low_);
    const long double high = unscaled(high_);
    if (low == high) return {{0.5, fmt::format("{:.10g}", low)}};
    std::vector<Tick> ticks;
    const auto add = [&](long double value, int digits) {
      const double place = place_of(value);
      if (place < -1e-9 || place > 1 + 1e-9) return;
      ticks.push_back({std::clamp(place, 0.0, 1.0), fmt::format("{:.{}g}", value, digits)});
    };
    if (is_logarithmic_ && high_ - low_ >= 1) {
      const int stride = static_cast<int>(std::ceil((high_ - low_) / 6));
      for (int power = static_cast<int>(std::floor(low_)); power <= high_ + 1; power += stride) {
        add(unscaled(power), 6);
        if (high_ - low_ < 2.5) add(3 * unscaled(power), 6);
      }
      return ticks;
    }
    const long double step = std::max(round_step((high - low) / 7), finest);
    const long double size = std::log10(std::max(std::abs(low), std::abs(high)) / step);
    const int digits = std::max(finest > 0 ? 10 : 6, static_cast<int>(size) + 2);
    const long double first = std::floor(low / step);
    for (int i = 0; i < 10; ++i) add((first + i) * step, digits);
    return ticks;
  }

 private:
  // Rounds up to 1, 2 or 5 times a power of ten.
  static long double round_step(long double least) {
    const long double power = std::pow(10.0L, std::floor(std::log10(least)));
    for (const int factor : {1, 2, 5}) {
      if (factor * power >= least) return factor * power;
    }
    return 10 * power;
  }

  long double scaled(long double value) const {
    return is_logarithmic_ ? std::log10(value) : value;
  }
  long double unscaled(long double value) const {
    return is_logarithmic_ ? std::pow(10.0L, value) : value;
  }

  bool is_logarithmic_;
  long double low_ = HUGE_VALL;
  long double high_ = -HUGE_VALL;
};

}  // namespace

ChartLayout lay_out(const Chart& chart) {
  Axis steps(false);
  Axis values(chart.is_logarithmic);
  for (const Series& series : chart.series) {
    for (const auto [step, value] : series.points) {
      steps.include(static_cast<double>(step));
      if (values.can_show(value)) values.include(value);
    }
  }
  if (values.is_empty()) {
    throw Error(fmt::format("{} has no {} value to draw", chart.title,
                            chart.is_logarithmic ? "positive, finite" : "finite"));
  }
  ChartLayout layout{steps.ticks(1), values.ticks()};
  for (const Series& series : chart.series) {
    std::vector<Stroke>& strokes = layout.strokes.emplace_back();
    bool is_drawing = false;
    for (const auto [step, value] : series.points) {
      if (!is_drawing && values.can_show(value)) strokes.emplace_back();
      is_drawing = values.can_show(value);
      if (!is_drawing) continue;
      strokes.back().push_back({steps.place_of(static_cast<double>(step)), values.place_of(value)});
    }
  }
  return layout;
}

}  // namespace xrun::cli
