#pragma once

#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "results/curves/band.hpp"

// Curves of one metric, drawn on a terminal or as SVG.
namespace xrun::cli {

struct Series {
  std::string label;
  std::vector<results::CurvePoint> points;
  // If the points are the mean of so many runs, `band` has the spread at each of them.
  int runs = 1;
  std::vector<results::BandPoint> band;
};

struct Chart {
  std::string title;
  std::vector<Series> series;
  bool is_logarithmic = false;
  std::string x_name = "step";
  double x_scale = 1;  // as in results::CurveView
};

// Places on an axis, and in a drawing, go from 0 to 1: rightwards and upwards.
struct Tick {
  double place = 0;
  std::string label;
};

struct Place {
  double x = 0;
  double y = 0;
};

using Stroke = std::vector<Place>;

struct ChartLayout {
  std::vector<Tick> x_ticks;
  std::vector<Tick> y_ticks;
  // Each series has a list of strokes. A value that cannot be drawn, such as NaN, ends a stroke.
  std::vector<std::vector<Stroke>> strokes;
  // These are the parts of a mean for which some of its runs have no value.
  std::vector<std::vector<Stroke>> partial_strokes;
  // Each outline goes along the top of a band, and back along its bottom.
  std::vector<std::vector<Stroke>> bands;
};

// Throws an Error if no value can be drawn.
ChartLayout lay_out(const Chart& chart);

std::string draw_on_terminal(const Chart& chart, const Screen& screen);
std::string draw_as_svg(const Chart& chart);

}  // namespace xrun::cli
