#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/types.hpp"

// What can be told from a shell script's text.
namespace xrun::node {

bool is_shell(const Path& program);
// Returns the words of a `#!` line that names a shell.
std::optional<std::vector<std::string>> shell_of(std::string_view script);

// Returns the script in a form that can be sourced under its own name, which a variable holds.
std::string with_own_name(std::string script, const std::string& variable = "0");

struct ShellWord {
  enum class Use { command, sourced, after_shell, other };

  std::string text;  // as it was written
  std::size_t start = 0;
  Use use = Use::other;
};

// Returns the words of all commands in the order of their ends, those within $(...) too.
std::vector<ShellWord> words_of(const std::string& script);

// Returns the names, without folders, of the files that the script seems to write or delete. A
// script that may write any, as `git checkout` does, gives "*".
std::set<std::string> names_written_by(const std::string& script);

}  // namespace xrun::node
