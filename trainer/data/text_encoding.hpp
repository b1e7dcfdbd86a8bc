#pragma once

#include <string>
#include <string_view>

namespace xrun::trainer {

// UTF-8 without a byte-order mark, from UTF-8, from UTF-16, or failing those from Windows-1252.
// `name` is for errors.
std::string to_utf8(std::string bytes, std::string_view name);

// Without the spaces at its ends, Unicode's included.
std::string_view trim_spaces(std::string_view text);

// What stays the same when a name is typed another way: UTF-8 text in lower case and ordinary
// width, without Latin accents, spaces, underscores, or a full stop at its end.
std::u32string loose_spelling(std::string_view text);

}  // namespace xrun::trainer
