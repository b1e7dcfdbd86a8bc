// Draws a chart as a figure for a paper: no title, labelled axes, and a legend below them. Its text
// is about 8 points high when the figure is as wide as one of two columns.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "cli/views/chart.hpp"

namespace xrun::cli {
namespace {

// Colour-blind readers can tell Okabe and Ito's colours apart. Further curves get dashes as well.
constexpr std::array figure_colours{"#0072b2", "#d55e00", "#009e73", "#e69f00",
                                    "#cc79a7", "#56b4e9", "#000000"};

const char* colour_of_curve(std::size_t curve) {
  return figure_colours[curve % figure_colours.size()];
}

std::string pen_of_curve(std::size_t curve) {
  constexpr std::array dashes{"none", "7 4", "1 4"};
  return fmt::format(
      "fill='none' stroke='{}' stroke-dasharray='{}' stroke-linecap='round' "
      "stroke-linejoin='round'",
      colour_of_curve(curve), dashes[curve / figure_colours.size() % dashes.size()]);
}

std::string svg_text(double x, double y, std::string_view content, std::string_view attributes) {
  std::string safe = replace_all(printable(content), "&", "&amp;");
  safe = replace_all(replace_all(safe, "<", "&lt;"), ">", "&gt;");
  for (const char* not_xml : {"\uFFFE", "\uFFFF"}) safe = replace_all(safe, not_xml, "\uFFFD");
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, safe);
}

// The font is not known, so this is a generous guess.
double width_in_figure(std::string_view text) { return 6.9 * static_cast<double>(width_of(text)); }

class Figure {
 public:
  explicit Figure(const Chart& chart) : chart_(chart), layout_(lay_out(chart)) {
    constexpr std::size_t longest_label = 100;
    double widest_tick = 0;
    for (const Tick& tick : layout_.y_ticks)
      widest_tick = std::max(widest_tick, width_in_figure(tick.label));
    left_ = 32 + widest_tick;
    for (const Series& series : chart.series) {
      labels_.push_back(fit(printable(series.label), longest_label));
      legend_step_ = std::max(legend_step_, sample_width + width_in_figure(labels_.back()) + 12);
    }
    // A long legend makes the figure wider, and a long name of the metric makes it higher.
    width_ = std::max(width_, left_ + legend_step_);
    right_ = width_ - 8 -
             (layout_.x_ticks.empty() ? 0 : width_in_figure(layout_.x_ticks.back().label) / 2);
    bottom_ = top + std::max(0.54 * width_, width_in_figure(chart.title));
  }

  std::string draw() const {
    std::string body = axes();
    for (std::size_t curve = 0; curve < labels_.size(); ++curve) body += bands(curve);
    for (std::size_t curve = 0; curve < labels_.size(); ++curve) body += lines(curve);
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0:.0f}' height='{1:.0f}' "
        "viewBox='0 0 {0:.0f} {1:.0f}' font-family='Helvetica, Arial, sans-serif' font-size='12' "
        "fill='#222'>\n<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
        width_, place_in_legend(labels_.size() - 1).y + 10, body);
  }

 private:
  static constexpr double top = 8;
  static constexpr double padding = 6;  // between the axes and the outermost points
  static constexpr double sample_width = 26;

  double x_of(double place) const { return left_ + padding + place * (right_ - left_ - padding); }
  double y_of(double place) const { return bottom_ - padding - place * (bottom_ - top - padding); }

  std::string points(const Stroke& stroke) const {
    std::string text;
    for (const auto [x, y] : stroke) text += fmt::format("{:.2f},{:.2f} ", x_of(x), y_of(y));
    return text;
  }

  std::string axes() const {
    std::string grid;
    std::string rules = fmt::format("M{:.1f} {}V{:.1f}H{:.1f}", left_, top, bottom_, right_);
    std::string labels;
    double taken = 0;  // how far the labels of the steps reach so far
    for (const auto& [place, label] : layout_.x_ticks) {
      rules += fmt::format("M{:.1f} {:.1f}v4", x_of(place), bottom_);
      if (x_of(place) - width_in_figure(label) / 2 < taken) continue;
      taken = x_of(place) + width_in_figure(label) / 2 + 8;
      labels += svg_text(x_of(place), bottom_ + 17, label, "text-anchor='middle'");
    }
    for (const auto& [place, label] : layout_.y_ticks) {
      grid += fmt::format("M{:.1f} {:.1f}H{:.1f}", left_, y_of(place), right_);
      rules += fmt::format("M{:.1f} {:.1f}h-4", left_, y_of(place));
      labels += svg_text(left_ - 7, y_of(place) + 4, label, "text-anchor='end'");
    }
    return fmt::format(
        "<path d='{}' fill='none' stroke='#e6e6e6' stroke-width='0.7'/>\n"
        "<path d='{}' fill='none' stroke='#222' stroke-width='0.8'/>\n{}{}{}",
        grid, rules, labels,
        svg_text(x_of(0.5), bottom_ + 34, chart_.x_name, "text-anchor='middle'"),
        svg_text(-y_of(0.5), 15, chart_.title, "text-anchor='middle' transform='rotate(-90)'"));
  }

  // The band of a single step is an error bar.
  std::string bands(std::size_t curve) const {
    std::string text;
    for (const Stroke& outline : layout_.bands[curve]) {
      text += fmt::format("<polygon fill='{0}' fill-opacity='0.2' stroke='{1}' points='{2}'/>\n",
                          colour_of_curve(curve),
                          outline.size() == 2 ? colour_of_curve(curve) : "none", points(outline));
    }
    return text;
  }

  std::string line(const Stroke& stroke, std::string_view attributes) const {
    const bool is_dot = stroke.size() == 1;
    return fmt::format("<polyline stroke-width='{}'{} points='{}{}'/>\n", is_dot ? 6 : 1.6,
                       attributes, points(stroke), is_dot ? points(stroke) : "");
  }

  std::string lines(std::size_t curve) const {
    std::string text = fmt::format("<g {}>\n", pen_of_curve(curve));
    for (const Stroke& stroke : layout_.strokes[curve]) text += line(stroke, "");
    for (const Stroke& stroke : layout_.partial_strokes[curve])
      text += line(stroke, " stroke-opacity='0.45'");
    const auto [x, y] = place_in_legend(curve);
    text += fmt::format("<path stroke-width='2' d='M{:.1f} {:.1f}h20'/></g>\n", x, y - 4);
    return text + svg_text(x + sample_width, y, labels_[curve], "xml:space='preserve'");
  }

  Place place_in_legend(std::size_t curve) const {
    const auto across =
        std::max<std::size_t>(static_cast<std::size_t>((width_ - left_) / legend_step_), 1);
    const std::size_t row = curve / across;
    return {left_ + legend_step_ * static_cast<double>(curve % across),
            bottom_ + 55 + 17 * static_cast<double>(row)};
  }

  const Chart& chart_;
  ChartLayout layout_;
  std::vector<std::string> labels_;
  double width_ = 380;
  double left_ = 0;
  double right_ = 0;
  double bottom_ = 0;
  double legend_step_ = 0;
};

}  // namespace

std::string draw_as_svg(const Chart& chart) { return Figure(chart).draw(); }

}  // namespace xrun::cli
