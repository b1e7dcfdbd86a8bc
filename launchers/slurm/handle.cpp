#include "launchers/slurm/handle.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace xrun::launchers::slurm {

std::string Handle::text() const {
  return fmt::format("{};{};{};{};{}", id, array, task, user, cluster);
}

std::optional<Handle> Handle::parse(const std::string& text) {
  const std::vector<std::string> parts = split(text, ';');
  const auto number = parts.size() == 5 ? parse_index(parts[2]) : std::nullopt;
  if (!number) return std::nullopt;
  return Handle{parts[0], parts[1], static_cast<int>(*number), parts[3], parts[4]};
}

}  // namespace xrun::launchers::slurm
