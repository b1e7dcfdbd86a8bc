#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "cli/views/chart.hpp"

namespace xrun::cli {
namespace {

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

  void draw(const Stroke& stroke, std::size_t curve) {
    Place from = stroke.front();
    for (const Place to : stroke) {
      const double dots = std::max(std::abs(to.x - from.x) * static_cast<double>(2 * columns_),
                                   std::abs(to.y - from.y) * static_cast<double>(4 * rows_));
      const int count = static_cast<int>(dots) + 1;
      for (int i = 1; i <= count; ++i) {
        const double share = static_cast<double>(i) / count;
        mark({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)}, curve);
      }
      from = to;
    }
  }

  std::size_t row_of(double y) const { return nearest_of(1 - y, 4 * rows_) / 4; }
  std::size_t column_of(double x) const { return nearest_of(x, 2 * columns_) / 2; }

  std::string line(std::size_t row) const {
    std::string text;
    for (const Dots& cell : std::span(cells_).subspan(row * columns_, columns_)) {
      text += cell.bits == 0 ? " " : glyph(cell);
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

  std::string sample(std::size_t curve) const { return glyph({0x36, curve}); }

 private:
  struct Dots {
    char32_t bits = 0;
    std::size_t curve = 0;  // the last to touch the cell
  };

  static constexpr std::array colours{Colour::cyan,    Colour::yellow, Colour::green,
                                      Colour::magenta, Colour::red,    Colour::blue};

  void mark(Place place, std::size_t curve) {
    constexpr std::array<std::array<char32_t, 2>, 4> bit{{{1, 8}, {2, 16}, {4, 32}, {64, 128}}};
    const std::size_t x = nearest_of(place.x, 2 * columns_);
    const std::size_t y = nearest_of(1 - place.y, 4 * rows_);
    Dots& cell = cells_.at(y / 4 * columns_ + x / 2);
    cell = {cell.bits | bit[y % 4][x % 2], curve};
  }

  std::string glyph(Dots cell) const {
    constexpr char32_t blank_braille = 0x2800;
    std::string text;
    append_utf8(text, uses_letters_ ? U'a' + cell.curve % 26 : blank_braille + cell.bits);
    return screen_.paint(text, colours[cell.curve % colours.size()]);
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

}  // namespace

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
  }
  std::vector<std::string> labels(rows);
  for (const Tick& tick : layout.y_ticks) labels[canvas.row_of(tick.place)] = tick.label + ' ';

  std::string text = screen.paint(fit(printable(chart.title), width), Colour::bold) + '\n';
  for (std::size_t row = 0; row < rows; ++row) {
    text += fmt::format("{:>{}}{}{}\n", labels[row], margin, labels[row].empty() ? "│" : "┤",
                        canvas.line(row));
  }
  text += step_axis(layout.x_ticks, canvas, margin, columns);
  for (std::size_t curve = 0; const Series& series : chart.series) {
    text += fmt::format("{:{}}{} {}\n", "", margin, canvas.sample(curve++),
                        fit(printable(series.label), columns - 1));
  }
  return text;
}

}  // namespace xrun::cli
