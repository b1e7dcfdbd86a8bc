#include "cli/views/paper_table.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace xrun::cli {
namespace {

std::vector<std::string> latex_cells(const PaperColumn& column) {
  std::vector<std::string> cells;
  for (const std::string& line : split(render_for_paper({column}, Markup::latex), '\n')) {
    if (line.ends_with("\\\\")) cells.emplace_back(trim(line.substr(0, line.size() - 2)));
  }
  return {cells.begin() + 1, cells.end()};
}

TEST(PaperTable, EscapesAllThatLatexWouldObey) {
  EXPECT_THAT(
      latex_cells({"", {{.text = "\\input{x}"}, {.text = "[1]*&%$#_"}, {.text = "~^<>|--\x1b"}}}),
      testing::ElementsAre(
          R"(\textbackslash{}input\{x\})", R"({[}1{]}{*}\&\%\$\#\_)",
          R"(\textasciitilde{}\textasciicircum{}\textless{}\textgreater{}\textbar{}-{}-�)"));
}

TEST(PaperTable, MarksAllThatReadAsTheBestButNothingThatIsNotFinite) {
  EXPECT_THAT(
      latex_cells({"",
                   {{{1, 0.91231}}, {{1, 0.91234}}, {{1, NAN}}, {{1, INFINITY}}, {}},
                   results::Goal::highest}),
      testing::ElementsAre(R"(\textbf{0.9123})", R"(\textbf{0.9123})", "NaN", R"($\infty$)", ""));
}

TEST(PaperTable, RoundsNoNumberToZero) {
  EXPECT_THAT(latex_cells({"", {{{2, 120, 0.004}}, {{2, 1.5, 0}}, {{1, -2.5e-7}}}}),
              testing::ElementsAre(R"(120.00 $\pm$ 0.004)", R"(1.50 $\pm$ 0.00)",
                                   R"($-$2.50$\times$10\textsuperscript{$-$7})"));
}

}  // namespace
}  // namespace xrun::cli
