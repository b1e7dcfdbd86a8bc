#pragma once

#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/settings.hpp"

// The built-in options of the config group `data`.
namespace xrun::trainer {

Data load_digits(const Settings& settings);
// The four IDX files of MNIST, or of a data set laid out like it.
Data load_idx(const Settings& settings);
Data load_image_folder(const Settings& settings);
Data load_csv(const Settings& settings);

}  // namespace xrun::trainer
