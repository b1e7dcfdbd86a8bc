#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "cli/doctor/probes.hpp"
#include "xrun/config/json.hpp"

namespace xrun::cli::doctor {
namespace {

constexpr std::size_t title_width = 12;
constexpr std::size_t verdict_width = 9;
constexpr std::size_t text_width = 100 - title_width - verdict_width;

std::pair<const char*, Colour> style_of(Verdict verdict) {
  constexpr auto styles =
      std::to_array<std::pair<const char*, Colour>>({{"ok", Colour::green},
                                                     {"absent", Colour::dim},
                                                     {"skipped", Colour::dim},
                                                     {"warning", Colour::yellow},
                                                     {"failed", Colour::red}});
  return styles.at(static_cast<std::size_t>(verdict));
}

// Breaks between words, but not within the quotes around a command, which is there to be copied.
std::vector<std::string> wrapped(const std::string& text, const std::string& lead) {
  std::vector<std::string> lines{lead};
  std::string piece;
  const auto words = split(printable(text), ' ');
  for (const std::string& word : words) {
    piece += word;
    const bool is_open = piece.starts_with('\'') && std::ranges::count(piece, '\'') == 1;
    if (is_open && &word != &words.back()) {
      piece += ' ';
      continue;
    }
    if (lines.back().size() > lead.size()) {
      if (width_of(lines.back()) + width_of(piece) < text_width) {
        lines.back() += ' ';
      } else {
        lines.emplace_back(std::max<std::size_t>(lead.size(), 2), ' ');
      }
    }
    lines.back() += std::exchange(piece, "");
  }
  return lines;
}

}  // namespace

std::string render(const Finding& finding, const Screen& screen) {
  const auto [word, colour] = style_of(finding.verdict);
  std::string margin = fmt::format("{:<{}}", finding.title, title_width) +
                       screen.paint(fmt::format("{:<{}}", word, verdict_width), colour);
  std::string text;
  const auto add = [&](const std::vector<std::string>& lines) {
    for (const std::string& line : lines)
      text += std::exchange(margin, std::string(title_width + verdict_width, ' ')) + line + '\n';
  };
  for (const std::string& line : finding.lines) add(wrapped(line, ""));
  for (const std::string& remedy : finding.remedies) add(wrapped(remedy, "-> "));
  return text;
}

std::string render_json(const std::vector<Finding>& findings) {
  using config::Value;
  Value all(Value::Map{{"ok", std::ranges::none_of(findings, &Finding::has_failed)}});
  for (const Finding& finding : findings) {
    Value one(Value::Map{{"status", style_of(finding.verdict).first},
                         {"lines", list_of(finding.lines)},
                         {"remedies", list_of(finding.remedies)}});
    for (const auto& [key, value] : finding.facts.as_map()) one.put(key, value);
    all.put(finding.key, one);
  }
  return config::to_json(all) + '\n';
}

}  // namespace xrun::cli::doctor
