#include "web/shared_database.hpp"

#include "web/http.hpp"

namespace xrun::web {

SharedDatabase::Turn SharedDatabase::take_turn() {
  const auto asked = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  // Requests that waited for the lock together share one look at the files.
  if (current_as_of_ <= asked) {
    const auto began = std::chrono::steady_clock::now();
    database_.refresh();
    current_as_of_ = began;
  }
  return {std::move(lock), database_};
}

std::vector<results::Run> SharedDatabase::runs(const std::vector<std::string>& names) {
  const auto [lock, database] = take_turn();
  std::vector<results::Run> found;
  std::string complaint;
  for (const std::string& name : names) {
    try {
      const results::Selection selection = database.select(name);
      for (results::Run& run : database.runs(selection.sweep.name(), selection.index.value_or(0)))
        found.push_back(std::move(run));
    } catch (const UsageError& error) {
      complaint = error.what();
    }
  }
  if (found.empty() && !complaint.empty()) throw NotFound(complaint);
  return found;
}

}  // namespace xrun::web
