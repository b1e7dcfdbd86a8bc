#include "job/repeats.hpp"

#include <algorithm>

namespace xrun::job {

std::string key_of(const std::string& override) {
  const std::string left = override.substr(0, override.find('='));
  return left.substr(std::min(left.find_first_not_of('+'), left.size()));
}

std::size_t RepeatSorter::add(const Lines& swept) {
  if (averaged_keys_.empty()) return trials_++;
  Trial& trial = latest_[shared(swept)];
  if (trial.jobs.empty() || trial.jobs.contains(swept)) trial = {.number = trials_++};
  trial.jobs.insert(swept);
  return trial.number;
}

RepeatSorter::Lines RepeatSorter::shared(Lines swept) const {
  std::erase_if(swept, [this](const std::string& line) {
    return std::ranges::count(averaged_keys_, key_of(line)) > 0;
  });
  return swept;
}

}  // namespace xrun::job
