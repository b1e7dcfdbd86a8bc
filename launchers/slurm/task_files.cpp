#include "launchers/slurm/task_files.hpp"

#include "base/files.hpp"
#include "job/json.hpp"

namespace xrun::launchers::slurm {

void write_outcome(const Path& file, const job::Outcome& outcome) {
  write_atomically(file, job::to_line(outcome));
}

std::optional<job::Outcome> read_outcome(const Path& file) {
  const auto text = read_file(file);
  try {
    return text ? std::optional(job::Json::parse(*text).get<job::Outcome>()) : std::nullopt;
  } catch (const job::Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace xrun::launchers::slurm
