#pragma once

#include <span>
#include <string_view>

namespace xrun::config {

// What the origin of a built-in value starts with.
inline constexpr std::string_view builtin_prefix = "<built-in>/";

struct BuiltinFile {
  std::string_view path;  // below conf/
  std::string_view text;

  // Whether it is one of the trainer's configs, and no part of the `hydra` or `xrun` node.
  bool is_trainers() const {
    return !path.starts_with("hydra/") && !path.starts_with("hydra_plugins/") &&
           !path.starts_with("xrun/");
  }
};

// The project's conf/ folder, built into the binary.
std::span<const BuiltinFile> builtin_files();

}  // namespace xrun::config
