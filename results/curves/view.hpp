#pragma once

#include <functional>
#include <string>
#include <vector>

#include "results/curves/band.hpp"

// What a chart makes of a run's curve. `xrun plot` and the page both draw these lines.
namespace xrun::results {

enum class XAxis { step, epoch, time };

// Takes the name of an axis, or "" for the steps. Throws a UsageError.
XAxis x_axis_named(const std::string& name);

struct CurveView {
  std::string metric;
  XAxis x = XAxis::step;
  double smoothing = 0;  // from 0 to just under 1
  bool splits = false;   // each series of the metric's key is a line
  double from = -HUGE_VAL;
  double to = HUGE_VAL;

  // A point's `step` holds its x, times this. Times are in seconds.
  double x_scale() const { return x == XAxis::step ? 1 : 1000; }
  CurveReader reader_for(const Path& run_dir) const;
};

struct CurveLine {
  std::string series;  // its name in the run
  std::size_t repeats = 1;
  // These are in order of x, which several may share. They include one beyond each end of the
  // range.
  std::vector<CurvePoint> points;
  std::vector<CurvePoint> smoothed;    // empty, or one for each of the points
  std::vector<std::int64_t> restarts;  // where later attempts begin
  bool lacks_x = false;                // the run has the metric, but no epochs or times for it

  const std::vector<CurvePoint>& shown() const { return smoothed.empty() ? points : smoothed; }
};

// `reader` is one that the view has made, and `started` the time of the run's start.
std::vector<CurveLine> lines_of(CurveReader& reader, const CurveView& view, double started);

// Returns the lines of a run that has these metrics. Where the view splits a key that is no metric
// itself, such as `loss`, each metric that ends in it is a line. `read` gives the lines of a view.
std::vector<CurveLine> lines_of_run(
    const CurveView& view, const std::vector<std::string>& metrics,
    const std::function<std::vector<CurveLine>(const CurveView&)>& read);

// Returns a moving average that does not lean on its first value, and leaves gaps as they are.
// `weight` is how much of the past a point keeps or, in a long curve, a thousandth of the points.
std::vector<CurvePoint> smooth(std::span<const CurvePoint> points, double weight);

// Returns the band of several runs' curves. Those of a run's points that share an x count as one.
std::vector<BandPoint> band_along(std::vector<std::vector<CurvePoint>> curves, std::size_t limit);

}  // namespace xrun::results
