#include "launchers/slurm/task_files.hpp"

#include "job/json.hpp"

namespace xrun::launchers::slurm {

void write_outcome(const job::Path& file, const job::Outcome& outcome) {
  job::write_atomically(file, job::to_line(outcome));
}

std::optional<job::Outcome> read_outcome(const job::Path& file) {
  const auto text = job::read_file(file);
  try {
    return text ? std::optional(job::Json::parse(*text).get<job::Outcome>()) : std::nullopt;
  } catch (const job::Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace xrun::launchers::slurm
