#pragma once

#include <filesystem>

#include "trainer/checkpoint/archive.hpp"
#include "trainer/distributed/group.hpp"
#include "trainer/progress.hpp"
#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/optimizer.hpp"

namespace xrun::trainer {

// A run's folder of checkpoints. Every rank makes each call, but only rank 0 touches the folder,
// which other nodes may not see. A kill at any moment leaves a state that resume() accepts.
class Checkpoints {
 public:
  Checkpoints(std::filesystem::path folder, const Data& data, Replica& replica,
              Optimizer& optimizer, Group& group);

  // Loads the newest intact checkpoint into every rank's model and optimizer, and returns its
  // progress. If there is none, nothing changes and the progress is at step 0.
  Progress resume();
  // Writes last.pt, keeps the one before as previous.pt, and removes best ones that were beaten.
  void save_last(const Progress& progress) const;
  // Writes the model as best-STEP.pt.
  void save_best(const Progress& progress) const;
  // Loads the best intact checkpoint into every rank's model. If there is none, the model stays as
  // it is.
  void load_best(const Progress& progress);

 private:
  Progress load_newest();
  Archive snapshot(const Progress& progress) const;
  std::filesystem::path stage(const Archive& archive) const;
  void publish(const std::filesystem::path& staged, const std::string& name) const;

  std::filesystem::path folder_;
  const Data& data_;
  std::string data_digest_;  // only rank 0 has it
  Replica& replica_;
  Optimizer& optimizer_;
  Group& group_;
};

}  // namespace xrun::trainer
