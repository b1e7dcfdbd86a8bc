#pragma once

#include <string>
#include <string_view>

namespace xrun::trainer {

// Returns a file's bytes as UTF-8. A byte-order mark names their encoding, or else `encoding` does.
// Bytes that do not fit are an Error that gives `name` and the line.
std::string decode_csv(std::string bytes, std::string encoding, std::string_view name);

// Removes the spaces at both ends, Unicode's included.
std::string_view trim_spaces(std::string_view text);

// Reduces a name to what stays the same when it is typed another way: lower case and ordinary
// width, without Latin accents, spaces, underscores, or a full stop at its end.
std::u32string loose_spelling(std::string_view text);

}  // namespace xrun::trainer
