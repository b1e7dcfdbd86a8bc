#include "runner/commands/commands.hpp"

#include <array>

namespace xrun::runner {

std::span<const Command> commands() {
  static constexpr auto all = std::to_array<Command>({
      {"config", "Print what would be composed", config_command},
      {"init", "Write a starter conf/ folder", init_command},
      {"completion", "Print the completion script for bash or zsh", completion_command},
      {"complete", "", complete_command},
  });
  return all;
}

}  // namespace xrun::runner
