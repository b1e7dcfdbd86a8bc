#include "xrun/config/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "config/limits.hpp"
#include "config/sweep_functions.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Hydra prints a multirun's overrides anew, which shows in `override_dirname`.
std::vector<std::string> single_overrides(const Override& override, bool multirun) {
  const std::string left = override.left_side() + '=';
  if (!override.sweep) return {multirun ? left + override.element.text : override.line};
  std::vector<Element> elements;
  try {
    elements = enumerate(*override.sweep);
  } catch (const UsageError& error) {
    override.place.fail(error.what());
  }
  if (override.sweep->shuffled) shuffle_elements(elements);
  std::vector<std::string> lines;
  lines.reserve(elements.size());
  for (const Element& element : elements) lines.push_back(left + element.text);
  return lines;
}

}  // namespace

Sweep::Sweep(const SearchSpace& space) : multirun_(space.multirun) {
  for (const Override& override : space.overrides | std::views::reverse) {
    const bool is_zip = override.sweep && override.sweep->kind == Space::Kind::zip;
    const std::vector<Override> members = is_zip ? override.sweep->paired : std::vector{override};
    const std::size_t first = axes_.size();
    for (const Override& member : members | std::views::reverse) {
      axes_.push_back({single_overrides(member, multirun_), member.sweep.has_value(), size_});
      if (axes_.back().overrides.size() == axes_[first].overrides.size()) continue;
      override.place.fail(
          fmt::format("zip() pairs values, but '{}' has {} and '{}' has {}. Give each "
                      "the same number.",
                      member.key, axes_.back().overrides.size(), members.back().key,
                      axes_[first].overrides.size()));
    }
    size_ = std::min(size_ * axes_.back().overrides.size(), max_jobs + 1);
  }
  std::ranges::reverse(axes_);
  if (size_ > max_jobs) {
    throw UsageError(
        fmt::format("the sweep has more than {} jobs. Sweep fewer values, pair keys with "
                    "zip(), or split it.",
                    max_jobs));
  }
}

std::vector<std::string> Sweep::pick(std::size_t index, bool only_swept) const {
  if (index >= size_) throw Error(fmt::format("a sweep of {} jobs has no job {}.", size_, index));
  std::vector<std::string> lines;
  for (const Axis& axis : axes_) {
    if (only_swept && !axis.is_swept) continue;
    lines.push_back(axis.overrides[index / axis.stride % axis.overrides.size()]);
  }
  return lines;
}

std::vector<std::string> Sweep::overrides(std::size_t index) const { return pick(index, false); }
std::vector<std::string> Sweep::swept(std::size_t index) const { return pick(index, true); }

}  // namespace xrun::config
