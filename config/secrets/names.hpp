#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// How a secret is known: by the name that it stands under, or by its form.
namespace xrun::config {

// Starts the name of each variable that stands for a secret which was written out.
inline constexpr std::string_view hidden_prefix = "XRUN_SECRET_";

bool is_secret_variable(std::string_view name, std::string_view value);
// `parent` is the key above, if any. A word such as `token` has other meanings in a config, so it
// counts only if the key says whose it is, or if the value looks like a credential.
bool is_secret_setting(std::string_view parent, std::string_view key, std::string_view value);
// Whether even a number is a secret under this key.
bool names_a_password(std::string_view key);

struct SecretSpan {
  std::size_t start = 0;
  std::size_t size = 0;
  std::string name;  // what the text calls it
};

// In source code and config files, any value that is assigned to a secret's name counts.
enum class TextKind { plain, source };

// Finds, in order, the passwords of URLs, and the values of `NAME=VALUE`, `NAME: VALUE`, `--NAME
// VALUE` and `Bearer VALUE` that are secrets.
std::vector<SecretSpan> find_secrets(std::string_view text, TextKind kind = TextKind::plain);

}  // namespace xrun::config
