#pragma once

#include <cstdint>
#include <filesystem>

#include "base/files.hpp"
#include "trainer/logging/metrics.hpp"

namespace xrun::trainer {

// A new TensorBoard event file of scalars.
class TensorBoardWriter {
 public:
  // TensorBoard hides whatever the folder's earlier files hold after `step`: that work was lost,
  // and is about to be done again.
  TensorBoardWriter(const std::filesystem::path& folder, std::int64_t step);

  void write(std::int64_t step, const Metrics& scalars);

 private:
  void write_event(std::int64_t step, const std::string& content);

  Path path_;
  Fd file_;
};

}  // namespace xrun::trainer
