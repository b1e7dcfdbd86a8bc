#pragma once

#include <filesystem>

#include "xrun/trainer/replica.hpp"

namespace xrun::trainer {

// Loads a model's state from safetensors, or from what torch.save wrote in any of its formats: a
// state dict, or a checkpoint that holds one. For any other file it throws a UsageError that names
// what the file is.
void load_weights(const std::filesystem::path& file, const NamedTensors& target, bool strict);

}  // namespace xrun::trainer
