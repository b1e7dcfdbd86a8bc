#pragma once

#include <string>
#include <vector>

#include "config/repository.hpp"
#include "xrun/config/composer.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

// The option of the group xrun/launcher, unless a config or an override chooses another.
inline constexpr const char* default_launcher = "local";

// The content of one file, and where it goes.
struct Layer {
  Value content;
  std::string package;
  bool is_primary = false;
};

struct DefaultsList {
  std::vector<Layer> layers;  // in the order in which they merge
  // The option of each group, by the key that would override it. Its origin is who chose it.
  Value choices{Value::Map{}};
  std::vector<std::string> notices;
};

// A sweep is first composed without its swept groups. That pass is lenient: it skips errors.
enum class Strictness { strict, lenient };

DefaultsList build_defaults_list(Repository& repository, const Tree& tree,
                                 const std::vector<Override>& group_overrides,
                                 Strictness strictness);

}  // namespace xrun::config
