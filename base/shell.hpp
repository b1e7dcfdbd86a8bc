#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xrun {

// Text that a POSIX shell reads as exactly these words.
std::string shell_quote(std::string_view word);
std::string shell_join(const std::vector<std::string>& words);

}  // namespace xrun
