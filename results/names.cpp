#include "results/names.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/text.hpp"
#include "results/labels.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

void check_spelling(const std::string& name) {
  constexpr std::size_t longest = 100;
  const auto is_allowed = [](char c) { return is_word_char(c) || is_one_of(c, "-.+"); };
  if (name.empty() || name.size() > longest || !is_word_char(name.front()) ||
      !std::ranges::all_of(name, is_allowed)) {
    throw UsageError(fmt::format(
        "'{}' cannot be a name. A name has up to {} ASCII letters, digits and signs of _ - . +, "
        "and starts with a letter, a digit or _.",
        abbreviate(name), longest));
  }
  constexpr std::size_t digits_of_an_id = 12;
  const bool is_like_an_id = name.size() == digits_of_an_id &&
                             name.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (name == "last" || name == "best" || is_like_an_id)
    throw UsageError(
        fmt::format("'{}' has a meaning as a RUN already. Choose another name.", name));
}

bool is_readable_sweep(const job::SweepDir& sweep) {
  return ::access(sweep.manifest().c_str(), R_OK) == 0;
}

}  // namespace

// This reads the files, since another machine's index may not have the newest sweeps yet.
void check_name(const job::SweepDir& sweep, const std::string& name) {
  check_spelling(name);
  std::error_code no_root;
  for (const auto& entry : std::filesystem::directory_iterator(sweep.path.parent_path(), no_root)) {
    const job::SweepDir other{entry.path()};
    const bool has_labels = ::access(other.labels().c_str(), R_OK) == 0;
    const bool has_it = other.name() == name || (has_labels && read_name(other) == name);
    if (!has_it || other.name() == sweep.name() || !is_readable_sweep(other)) continue;
    throw UsageError(
        fmt::format("the sweep {0} has the name '{1}' already. Choose another, or rename that one: "
                    "xrun tag {0} --name NAME",
                    other.name(), name));
  }
}

Fd give_name(const job::SweepDir& sweep, const std::string& name) {
  Fd lock = open_file(job::lock_of_names(sweep.path.parent_path()), O_RDWR | O_CREAT);
  ::fchmod(lock.get(), 0666);  // the root may have other users
  while (!try_lock(lock, Lock::exclusive))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (!name.empty()) check_name(sweep, name);
  change_labels(sweep, {.name = name});
  return lock;
}

}  // namespace xrun::results
