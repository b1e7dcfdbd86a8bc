#include "cli/views/paper_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/terminal.hpp"
#include "base/text.hpp"

namespace xrun::cli {
namespace {

std::string escape_latex(std::string_view text) {
  // After `\\`, a `[` or a `*` would be a part of that command. The others make ligatures, or are
  // other signs in the default font.
  static const std::map<char, std::string_view> commands{{'\\', "\\textbackslash{}"},
                                                         {'~', "\\textasciitilde{}"},
                                                         {'^', "\\textasciicircum{}"},
                                                         {'<', "\\textless{}"},
                                                         {'>', "\\textgreater{}"},
                                                         {'|', "\\textbar{}"},
                                                         {'`', "\\textasciigrave{}"},
                                                         {'\'', "\\textquotesingle{}"},
                                                         {'"', "\\texttt{\\char34}"},
                                                         {'[', "{[}"},
                                                         {']', "{]}"},
                                                         {'*', "{*}"}};
  std::string safe;
  for (const char c : text) {
    if (is_one_of(c, "&%$#_{}")) safe += '\\';
    if (is_one_of(c, "-,") && safe.ends_with(c)) safe += "{}";
    const auto command = commands.find(c);
    safe += command != commands.end() ? command->second : std::string_view(&c, 1);
  }
  return safe;
}

std::string escape_markdown(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (is_one_of(c, "\\|*_`[]~$")) safe += '\\';
    // Not every Markdown takes a backslash before these.
    safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return safe;
}

std::string escape(std::string_view text, Markup markup) {
  return (markup == Markup::latex ? escape_latex : escape_markdown)(printable(text));
}

int magnitude_of(double value) { return static_cast<int>(std::floor(std::log10(std::abs(value)))); }

bool needs_exponent(double value) {
  const bool is_whole = value == std::floor(value);
  return std::isfinite(value) && value != 0 &&
         (std::abs(value) < 1e-4 || std::abs(value) >= (is_whole ? 1e12 : 1e6));
}

// Gives the largest number four digits and the smallest three, but whole numbers no decimals.
int decimals_of(const PaperColumn& column) {
  std::vector<int> magnitudes;
  bool are_whole = true;
  for (const PaperCell& cell : column.cells) {
    const auto [count, mean, deviation] = cell.number;
    if (!std::isfinite(mean) || mean == 0 || needs_exponent(mean)) continue;
    magnitudes.push_back(magnitude_of(mean));
    are_whole = are_whole && mean == std::floor(mean) && !(deviation > 0);
  }
  if (are_whole) return 0;
  const auto [least, most] = std::ranges::minmax(magnitudes);
  return std::max({3 - most, 2 - least, 0});
}

std::string typeset(const std::string& digits, Markup markup) {
  if (markup != Markup::latex) return digits;
  if (digits.ends_with("inf")) return digits == "inf" ? "$\\infty$" : "$-\\infty$";
  const std::string sign = digits.starts_with('-') ? "$-$" : "";
  const std::vector<std::string> parts = split(digits.substr(sign.empty() ? 0 : 1), 'e');
  if (parts.size() == 1) return sign + parts[0];
  const int exponent = std::stoi(parts[1]);
  // The digits stay text, so that they are bold with the rest.
  return fmt::format("{}{}$\\times$10\\textsuperscript{{{}{}}}", sign, parts[0],
                     exponent < 0 ? "$-$" : "", std::abs(exponent));
}

std::string digits_of_mean(double mean, int decimals) {
  if (std::isnan(mean)) return "NaN";
  return needs_exponent(mean) ? fmt::format("{:.2e}", mean)
                              : fmt::format("{:.{}f}", mean, decimals);
}

// A deviation that is not zero never reads as zero.
std::string digits_of_deviation(const results::Spread& number, int decimals) {
  const double deviation = number.deviation;
  const bool is_lost = deviation > 0 && magnitude_of(deviation) < -decimals;
  if (needs_exponent(number.mean) || (needs_exponent(deviation) && (is_lost || deviation > 1)))
    return deviation == 0 ? "0" : fmt::format("{:.1e}", deviation);
  return fmt::format("{:.{}f}", deviation, is_lost ? -magnitude_of(deviation) : decimals);
}

std::optional<double> best_of(const PaperColumn& column) {
  std::optional<double> best;
  if (!column.goal || column.cells.size() < 2) return best;
  for (const PaperCell& cell : column.cells) {
    const double mean = cell.number.mean;
    if (!cell.may_be_best || !std::isfinite(mean)) continue;
    if (!best || (column.goal == results::Goal::highest ? mean > *best : mean < *best)) best = mean;
  }
  return best;
}

// Returns the title, and then the cells.
std::vector<std::string> texts_of(const PaperColumn& column, Markup markup) {
  const bool is_latex = markup == Markup::latex;
  const int decimals = decimals_of(column);
  const std::optional<double> best = best_of(column);
  std::vector<std::string> texts{escape(column.title, markup)};
  for (const auto& [number, words, may_be_best] : column.cells) {
    std::string text;
    if (number.count > 0) {
      const std::string mean = digits_of_mean(number.mean, decimals);
      text = typeset(mean, markup);
      if (std::isfinite(number.deviation)) {
        text += is_latex ? " $\\pm$ " : " ± ";
        text += typeset(digits_of_deviation(number, decimals), markup);
      }
      if (best && may_be_best && mean == digits_of_mean(*best, decimals))
        text = is_latex ? fmt::format("\\textbf{{{}}}", text) : fmt::format("**{}**", text);
    }
    texts.push_back(text + escape(words, markup));
  }
  return texts;
}

}  // namespace

std::string render_for_paper(const std::vector<PaperColumn>& columns, Markup markup) {
  constexpr std::size_t narrowest = 3;  // a rule of Markdown's needs as many signs
  std::vector<std::vector<std::string>> rows(columns.front().cells.size() + 1);
  std::vector<std::string> rules;
  std::string alignments;
  for (const PaperColumn& column : columns) {
    const std::vector<std::string> texts = texts_of(column, markup);
    std::size_t width = narrowest;
    for (const std::string& text : texts) width = std::max(width, width_of(text));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::string padding(width - width_of(texts[row]), ' ');
      rows[row].push_back(column.is_aligned_right ? padding + texts[row] : texts[row] + padding);
    }
    rules.push_back(std::string(width - 1, '-') + (column.is_aligned_right ? ':' : '-'));
    alignments += column.is_aligned_right ? 'r' : 'l';
  }
  std::string text;
  if (markup == Markup::markdown) {
    rows.insert(rows.begin() + 1, rules);
    for (const auto& row : rows) text += "| " + join(row, " | ") + " |\n";
    return text;
  }
  for (const auto& row : rows)
    text += join(row, " & ") + (&row == &rows.front() ? " \\\\\n\\midrule\n" : " \\\\\n");
  return fmt::format("\\begin{{tabular}}{{{}}}\n\\toprule\n{}\\bottomrule\n\\end{{tabular}}\n",
                     alignments, text);
}

}  // namespace xrun::cli
