#pragma once

#include <string>
#include <string_view>
#include <vector>

// What can be told from Python source without running it.
namespace xrun::runner {

enum class ArgumentKind { absent, none, literal, computed };

// One use of `hydra.main(...)` in a Python source file.
struct Decorator {
  struct Argument {
    ArgumentKind kind = ArgumentKind::absent;
    std::string text;  // of a literal

    bool operator==(const Argument&) const = default;
  };

  int line = 0;
  Argument config_path;
  Argument config_name;
  Argument version_base;
};

// Finds each decorator in the source's tokens, so that comments and strings do not count.
std::vector<Decorator> find_decorators(std::string_view source);

}  // namespace xrun::runner
