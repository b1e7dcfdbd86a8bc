#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the text of one cell means.
namespace xrun::trainer {

// Removes the spaces at both ends, Unicode's included.
std::string_view trim_spaces(std::string_view text);

// Reduces a name to what stays the same when it is typed another way: lower case and ordinary
// width, without Latin accents, spaces, underscores, or a full stop at its end.
std::u32string loose_spelling(std::string_view text);

// A finite number as a spreadsheet shows it, given that its decimal mark is '.' or ','. It may have
// groups of thousands, a currency sign, a percent sign, or an accountant's parentheses.
std::optional<double> parse_cell_number(std::string_view text, char decimal_mark);

// Whether the text is a number under either decimal mark.
bool looks_like_number(std::string_view text);

}  // namespace xrun::trainer
