#include "trainer/evaluate.hpp"

#include <fmt/format.h>

#include "trainer/stepper.hpp"
#include "trainer/supervision.hpp"

namespace xrun::trainer {

std::optional<Metrics> evaluate(Task& task, Loader& loader, Group& group, bool bf16,
                                std::string_view prefix) {
  const at::NoGradGuard no_grad;
  task.model().eval();
  const auto samples = static_cast<double>(loader.samples_in_next(loader.batches_left()));
  Scores sums;
  while (loader.batches_left() > 0 && !stop_requested()) {
    const auto batch = loader.next();
    if (batch.size == 0) continue;
    for (const auto& [name, score] : score_batch(task, batch, bf16)) {
      const auto part = score.to(at::kDouble) * batch.size;
      sums[name] = sums.contains(name) ? sums[name] + part : part;
    }
  }

  // Rank 0 always has samples, so it knows the names; another rank may have had none.
  config::Value::List own_names;
  for (const auto& entry : sums) own_names.emplace_back(entry.first);
  const auto names = group.broadcast_value(config::Value(std::move(own_names)));
  std::vector<double> totals;
  for (const auto& name : names.as_list()) {
    const auto sum = sums.find(name.as_string());
    totals.push_back(sum == sums.end() ? 0 : sum->second.item<double>());
  }
  totals.push_back(loader.batches_left() > 0 ? 1 : 0);
  totals = group.sum_numbers(std::move(totals));
  if (totals.back() > 0) return std::nullopt;

  Metrics metrics;
  for (auto total = totals.begin(); const auto& name : names.as_list()) {
    metrics[fmt::format("{}/{}", prefix, name.as_string())] = *total++ / samples;
  }
  return metrics;
}

}  // namespace xrun::trainer
