#pragma once

#include <optional>
#include <string_view>

namespace xrun::trainer {

// A finite number as a spreadsheet shows it, given that its decimal mark is '.' or ','. It may have
// groups of thousands, a currency sign, a percent sign, or an accountant's parentheses.
std::optional<double> parse_cell_number(std::string_view text, char decimal_mark);

// Whether the text is a number under either decimal mark.
bool looks_like_number(std::string_view text);

}  // namespace xrun::trainer
