#include "node/foreign_ranks.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "base/environment.hpp"
#include "base/process.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

struct Starter {
  const char* name;
  const char* rank;
  const char* world_size;
  const char* local_rank;
};

// Innermost first: torchrun and mpirun are often run inside a Slurm job.
constexpr auto starters = std::to_array<Starter>({
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
});

std::optional<int> number_in(const char* variable) {
  const std::string text = environment_variable(variable);
  int number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace

int rank_from_environment(const job::Resources& shape) {
  for (const Starter& starter : starters) {
    const auto rank = number_in(starter.rank);
    const auto world_size = number_in(starter.world_size);
    if (!rank || !world_size) continue;
    const int local_rank = *rank % shape.procs_per_node;
    if (world_size != shape.world_size() ||
        number_in(starter.local_rank).value_or(local_rank) != local_rank) {
      throw UsageError(fmt::format(
          "{} started {} ranks, but the job needs {} nodes of {} ranks, numbered node by node",
          starter.name, *world_size, shape.nodes, shape.procs_per_node));
    }
    return *rank;
  }
  if (shape.world_size() == 1) return 0;
  throw UsageError(
      "'xrun worker' takes its rank from torchrun, srun or mpirun, and none of them started it. "
      "Use 'xrun node' to start a machine's ranks.");
}

}  // namespace xrun::node
