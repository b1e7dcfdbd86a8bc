#include "cli/views/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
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

  // Puts ticks at round numbers, no closer than `finest`. Their labels count in this `unit`.
  std::vector<Tick> ticks(long double finest = 0, long double unit = 1) const {
    const long double low = unscaled(low_);
    const long double high = unscaled(high_);
    if (low == high) return {{0.5, fmt::format("{:.10g}", low / unit)}};
    std::vector<Tick> ticks;
    const auto add = [&](long double value, int digits) {
      const double place = place_of(value);
      if (place < -1e-9 || place > 1 + 1e-9) return;
      ticks.push_back({std::clamp(place, 0.0, 1.0), fmt::format("{:.{}g}", value / unit, digits)});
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

std::size_t nearest_of(double place, std::size_t count) {
  return std::lround(place * static_cast<double>(count - 1));
}

// Draws curves in Braille dots, 2 by 4 to a cell, or in letters if colours cannot tell them apart.
class Canvas {
 public:
  Canvas(std::size_t columns, std::size_t rows, std::size_t curves, const Screen& screen)
      : screen_(screen),
        columns_(columns),
        rows_(rows),
        uses_letters_(curves > (screen.has_colour ? colours.size() : 1)),
        cells_(columns * rows) {}

  // The edge of a band shows only in cells that no curve goes through.
  enum class Pen { curve, edge };

  void draw(const Stroke& stroke, std::size_t curve, Pen pen = Pen::curve) {
    Place from = stroke.front();
    for (const Place to : stroke) {
      const double dots = std::max(std::abs(to.x - from.x) * static_cast<double>(2 * columns_),
                                   std::abs(to.y - from.y) * static_cast<double>(4 * rows_));
      const int count = static_cast<int>(dots) + 1;
      for (int i = 1; i <= count; ++i) {
        const double share = static_cast<double>(i) / count;
        mark({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)}, curve, pen);
      }
      from = to;
    }
  }

  std::size_t row_of(double y) const { return nearest_of(1 - y, 4 * rows_) / 4; }
  std::size_t column_of(double x) const { return nearest_of(x, 2 * columns_) / 2; }

  std::string line(std::size_t row) const {
    std::string text;
    for (const Dots& cell : std::span(cells_).subspan(row * columns_, columns_)) {
      text += cell.bits != 0 ? glyph(cell) : cell.is_edge ? paint("·", cell.curve) : " ";
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

  std::string sample(std::size_t curve) const { return glyph({0x36, curve}); }

 private:
  struct Dots {
    char32_t bits = 0;
    std::size_t curve = 0;  // the last to touch the cell
    bool is_edge = false;
  };

  static constexpr std::array colours{Colour::cyan,    Colour::yellow, Colour::green,
                                      Colour::magenta, Colour::red,    Colour::blue};

  void mark(Place place, std::size_t curve, Pen pen) {
    constexpr std::array<std::array<char32_t, 2>, 4> bit{{{1, 8}, {2, 16}, {4, 32}, {64, 128}}};
    const std::size_t x = nearest_of(place.x, 2 * columns_);
    const std::size_t y = nearest_of(1 - place.y, 4 * rows_);
    Dots& cell = cells_.at(y / 4 * columns_ + x / 2);
    if (pen == Pen::curve) cell = {cell.bits | bit[y % 4][x % 2], curve};
    if (cell.bits == 0) cell = {0, curve, true};
  }

  std::string glyph(Dots cell) const {
    constexpr char32_t blank_braille = 0x2800;
    std::string text;
    append_utf8(text, uses_letters_ ? U'a' + cell.curve % 26 : blank_braille + cell.bits);
    return paint(text, cell.curve);
  }

  std::string paint(std::string_view text, std::size_t curve) const {
    return screen_.paint(text, colours[curve % colours.size()]);
  }

  const Screen& screen_;
  std::size_t columns_;
  std::size_t rows_;
  bool uses_letters_;
  std::vector<Dots> cells_;
};

// Draws the line under the curves, and its labels.
std::string step_axis(const std::vector<Tick>& ticks, const Canvas& canvas, std::size_t margin,
                      std::size_t columns) {
  std::vector<std::string> rule(columns, "─");
  std::string labels;
  for (const Tick& tick : ticks) {
    const std::size_t column = canvas.column_of(tick.place);
    const std::size_t length = tick.label.size();
    const std::size_t end = std::min(margin + column + length / 2 + 2, margin + columns + 1);
    if (end <= labels.size() + length) continue;
    rule[column] = "┬";
    labels += fmt::format("{:>{}}", tick.label, end - labels.size());
  }
  return fmt::format("{:{}}└{}\n{}\n", "", margin, join(rule, ""), labels);
}

// Breaks a series into strokes. A stroke that not all runs count in starts and ends on its
// neighbours, so that the line is whole.
void add_strokes(ChartLayout& layout, const Series& series, const Axis& steps, const Axis& values) {
  std::vector<Stroke>& whole = layout.strokes.emplace_back();
  std::vector<Stroke>& partial = layout.partial_strokes.emplace_back();
  std::vector<Stroke>* open = nullptr;
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    const auto [step, value] = series.points[i];
    if (!values.can_show(value)) {
      open = nullptr;
      continue;
    }
    const Place place{steps.place_of(static_cast<double>(step)), values.place_of(value)};
    const bool lacks_runs = !series.band.empty() && series.band[i].spread.count < series.runs;
    std::vector<Stroke>& strokes = lacks_runs ? partial : whole;
    if (open != &strokes) strokes.emplace_back();
    if (open == &whole && lacks_runs) partial.back().push_back(whole.back().back());
    if (open == &partial && !lacks_runs) partial.back().push_back(place);
    strokes.back().push_back(place);
    open = &strokes;
  }
}

bool has_width(const results::Spread& spread, const Axis& values) {
  return values.can_show(spread.mean) && values.can_show(spread.mean + spread.deviation);
}

// On a logarithmic axis, a band that reaches below zero goes down to the edge.
std::vector<Stroke> outlines_of(const Series& series, const Axis& steps, const Axis& values) {
  std::vector<Stroke> outlines;
  Stroke bottom;
  const auto close = [&] {
    if (!bottom.empty())
      outlines.back().insert(outlines.back().end(), bottom.rbegin(), bottom.rend());
    bottom.clear();
  };
  for (const auto& [step, spread] : series.band) {
    if (!has_width(spread, values)) {
      close();
      continue;
    }
    if (bottom.empty()) outlines.emplace_back();
    const double x = steps.place_of(static_cast<double>(step));
    const double low = spread.mean - spread.deviation;
    outlines.back().push_back({x, values.place_of(spread.mean + spread.deviation)});
    bottom.push_back({x, values.can_show(low) ? values.place_of(low) : 0});
  }
  close();
  return outlines;
}

}  // namespace

ChartLayout lay_out(const Chart& chart) {
  Axis steps(false);
  Axis values(chart.is_logarithmic);
  for (const Series& series : chart.series) {
    for (const auto [step, value] : series.points) {
      steps.include(static_cast<double>(step));
      if (values.can_show(value)) values.include(value);
    }
    for (const auto& [step, spread] : series.band) {
      for (const double edge : {spread.mean - spread.deviation, spread.mean + spread.deviation}) {
        if (has_width(spread, values) && values.can_show(edge)) values.include(edge);
      }
    }
  }
  if (values.is_empty()) {
    throw Error(fmt::format("{} has no {} value to draw", chart.title,
                            chart.is_logarithmic ? "positive, finite" : "finite"));
  }
  ChartLayout layout{steps.ticks(1, chart.x_scale), values.ticks()};
  for (const Series& series : chart.series) {
    add_strokes(layout, series, steps, values);
    layout.bands.push_back(outlines_of(series, steps, values));
  }
  return layout;
}

std::string draw_on_terminal(const Chart& chart, const Screen& screen) {
  const ChartLayout layout = lay_out(chart);
  std::size_t margin = 1;
  for (const Tick& tick : layout.y_ticks) margin = std::max(margin, tick.label.size() + 1);
  const std::size_t width = screen.is_terminal ? screen.columns : 100;
  const std::size_t columns = std::max(width, margin + 11) - margin - 1;
  const std::size_t other_rows = chart.series.size() + 4;
  const std::size_t rows =
      std::clamp<std::size_t>(screen.rows - std::min(screen.rows, other_rows), 10, 20);

  Canvas canvas(columns, rows, chart.series.size(), screen);
  for (std::size_t curve = 0; curve < layout.strokes.size(); ++curve) {
    for (const Stroke& stroke : layout.strokes[curve]) canvas.draw(stroke, curve);
    for (const Stroke& stroke : layout.partial_strokes[curve]) canvas.draw(stroke, curve);
    for (const Stroke& outline : layout.bands[curve])
      canvas.draw(outline, curve, Canvas::Pen::edge);
  }
  std::vector<std::string> labels(rows);
  for (const Tick& tick : layout.y_ticks) labels[canvas.row_of(tick.place)] = tick.label + ' ';

  std::string text = screen.paint(fit(printable(chart.title), width), Colour::bold) + '\n';
  for (std::size_t row = 0; row < rows; ++row) {
    text += fmt::format("{:>{}}{}{}\n", labels[row], margin, labels[row].empty() ? "│" : "┤",
                        canvas.line(row));
  }
  text += step_axis(layout.x_ticks, canvas, margin, columns);
  if (chart.x_scale != 1) text += fmt::format("{:>{}}\n", chart.x_name, margin + columns + 1);
  for (std::size_t curve = 0; const Series& series : chart.series) {
    text += fmt::format("{:{}}{} {}\n", "", margin, canvas.sample(curve++),
                        fit(printable(series.label), columns - 1));
  }
  return text;
}

}  // namespace xrun::cli
