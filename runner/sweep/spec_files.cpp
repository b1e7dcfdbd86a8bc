#include "runner/sweep/spec_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <future>

#include "base/files.hpp"
#include "base/host.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::runner {

std::string RecipeWriter::operator()(const config::Composition& composition) {
  using config::Value;
  std::string text = config::to_yaml(
      Value(Value::Map{{"config", composition.config}, {"xrun", composition.xrun}}));
  text += composition.hydra.as_map().empty() ? "hydra: {}\n" : "hydra:\n";
  for (const auto& [key, value] : composition.hydra.as_map()) {
    auto& [known, lines] = hydra_parts_[key.text()];
    if (lines.empty() || known != value) {
      known = value;
      lines = config::to_yaml(Value(Value::Map{{"hydra", Value(Value::Map{{key, value}})}}));
      lines.erase(0, lines.find('\n') + 1);
    }
    text += lines;
  }
  return text;
}

void write_specs(const job::SweepDir& dir, const std::vector<launchers::Job>& jobs) {
  constexpr std::size_t most_writers = 8;
  constexpr std::size_t jobs_worth_a_writer = 100;
  const std::size_t writers =
      std::min({usable_cores().size(), most_writers, 1 + (jobs.size() / jobs_worth_a_writer)});
  const auto write_share = [&](std::size_t first) {
    for (std::size_t i = first; i < jobs.size(); i += writers) {
      const Path file = dir.spec(jobs[i]->index);
      write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL), job::serialize(*jobs[i]), file);
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t first = 1; first < writers; ++first) {
    others.push_back(std::async(std::launch::async, write_share, first));
  }
  write_share(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace xrun::runner
