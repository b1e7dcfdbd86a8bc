#pragma once

#include <filesystem>

#include "trainer/checkpoint/archive.hpp"

namespace xrun::trainer {

// Copies the tensors of `source`, which came from `file`, into those of `target`. If `strict`, both
// must have the same names and shapes. Otherwise what does not fit is left out, with a notice.
void copy_tensors(const NamedTensors& source, const NamedTensors& target,
                  const std::filesystem::path& file, bool strict = true);

// Loads a model's state from a state dict, or from a checkpoint that holds one as "state_dict" or
// "model".
void load_weights(const std::filesystem::path& file, const NamedTensors& target, bool strict);

}  // namespace xrun::trainer
