#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xrun::runner {

// One use of `hydra.main(...)` in a Python source file.
struct Decorator {
  struct Argument {
    enum class Kind { absent, none, literal, computed };

    Kind kind = Kind::absent;
    std::string text;  // of a literal

    bool operator==(const Argument&) const = default;
  };

  int line = 0;
  Argument config_path;
  Argument config_name;
  Argument version_base;
};

// Finds each use in the source's tokens, without running it. Comments and strings do not count.
std::vector<Decorator> find_decorators(std::string_view source);

}  // namespace xrun::runner
