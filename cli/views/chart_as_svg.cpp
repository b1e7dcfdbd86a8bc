#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "cli/views/chart.hpp"

namespace xrun::cli {
namespace {

namespace svg {

constexpr double width = 800;
constexpr double left = 80;
constexpr double right = 770;
constexpr double top = 44;
constexpr double bottom = 380;
constexpr double legend_top = 436;
constexpr double line_height = 20;
constexpr std::size_t longest_label = 100;

double x_of(double place) { return left + place * (right - left); }
double y_of(double place) { return bottom - place * (bottom - top); }

std::string text(double x, double y, std::string_view content, std::string_view attributes = "") {
  std::string safe = replace_all(printable(content), "&", "&amp;");
  safe = replace_all(replace_all(safe, "<", "&lt;"), ">", "&gt;");
  for (const char* not_xml : {"\uFFFE", "\uFFFF"}) safe = replace_all(safe, not_xml, "\uFFFD");
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, safe);
}

std::string grid(const ChartLayout& layout) {
  std::string lines;
  std::string labels;
  for (const auto& [place, label] : layout.x_ticks) {
    lines += fmt::format("M{:.1f} {}V{}", x_of(place), top, bottom);
    labels += text(x_of(place), bottom + 18, label, "text-anchor='middle'");
  }
  for (const auto& [place, label] : layout.y_ticks) {
    lines += fmt::format("M{} {:.1f}H{}", left, y_of(place), right);
    labels += text(left - 8, y_of(place) + 4, label, "text-anchor='end'");
  }
  return fmt::format("<path d='{}' stroke='#e4e4e4'/>\n", lines) + labels +
         text(x_of(0.5), bottom + 36, "step", "text-anchor='middle'");
}

// Colour-blind readers can tell Okabe and Ito's colours apart. Further curves get dashes as well.
std::string pen(std::size_t curve) {
  constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#d55e00",
                               "#cc79a7", "#56b4e9", "#000000"};
  constexpr std::array dashes{"none", "7 4", "1 4"};
  return fmt::format(
      "fill='none' stroke='{}' stroke-dasharray='{}' stroke-linecap='round' "
      "stroke-linejoin='round'",
      colours[curve % colours.size()], dashes[curve / colours.size() % dashes.size()]);
}

std::string line(const Stroke& stroke) {
  std::string points;
  for (const auto [x, y] : stroke) points += fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(y));
  const bool is_dot = stroke.size() == 1;
  return fmt::format("<polyline stroke-width='{}' points='{}'/>\n", is_dot ? 6 : 1.5,
                     is_dot ? points + points : points);
}

}  // namespace svg
}  // namespace

std::string draw_as_svg(const Chart& chart) {
  const ChartLayout layout = lay_out(chart);
  std::string body = svg::text(svg::left, 26, chart.title, "font-size='15' font-weight='bold'");
  body += svg::grid(layout);
  double y = svg::legend_top;
  for (std::size_t curve = 0; curve < chart.series.size(); ++curve, y += svg::line_height) {
    body += fmt::format("<g {}>\n", svg::pen(curve));
    for (const Stroke& stroke : layout.strokes[curve]) body += svg::line(stroke);
    body += fmt::format("<path stroke-width='2' d='M{} {}h24'/></g>\n", svg::left, y - 4);
    body += svg::text(svg::left + 32, y, fit(chart.series[curve].label, svg::longest_label),
                      "xml:space='preserve'");
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12' fill='#333'>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
      svg::width, y, body);
}

}  // namespace xrun::cli
