#pragma once

#include <memory>
#include <optional>

#include "trainer/checkpoint/checkpoints.hpp"
#include "trainer/logging/metrics_log.hpp"
#include "trainer/rank_env.hpp"
#include "trainer/stepper.hpp"

namespace xrun::trainer {

// One rank's training loop. Every member function is collective, except replica() and samples().
class Trainer {
 public:
  // Begins at the output directory's newest checkpoint, if there is one.
  Trainer(const Settings& config, const Catalog& catalog, const RankEnv& env, Group& group);

  // Both return false if the ranks agreed to stop early. Whatever was trained is then saved.
  bool fit();
  // Loads the best checkpoint into the model first.
  bool test();

  const Replica& replica() const { return replica_; }
  // How many samples this process has trained on.
  std::int64_t samples() const { return stepper_.samples(); }

 private:
  bool is_finished() const;
  bool train_epoch();
  bool finish_epoch();
  std::optional<Metrics> evaluate_split(const Split& split, std::string_view name);
  Loader load(const Split& split, std::optional<Epoch> epoch, std::int64_t first_batch) const;
  void log(const Metrics& metrics);

  Options options_;
  Group& group_;
  std::unique_ptr<Task> task_;
  Duration duration_;
  Schedule schedule_;
  Replica replica_;
  std::unique_ptr<Optimizer> optimizer_;
  Stepper stepper_;
  Checkpoints checkpoints_;
  Progress progress_;
  std::optional<MetricsLog> log_;  // only on rank 0
};

}  // namespace xrun::trainer
