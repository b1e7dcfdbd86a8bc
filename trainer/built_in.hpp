#pragma once

#include "xrun/trainer/catalog.hpp"

// The parts that Catalog::built_in() registers.
namespace xrun::trainer {

// A factory that passes its arguments on to the constructor of `Part`.
template <class Part>
constexpr auto construct = [](auto&... arguments) { return std::make_unique<Part>(arguments...); };

void add_models(Catalog& catalog);
void add_optimizers_and_schedules(Catalog& catalog);

Data load_digits(const Settings& settings);
// Reads the four IDX files of MNIST, or of a data set laid out like it.
Data load_idx(const Settings& settings);
Data load_image_folder(const Settings& settings);
Data load_csv(const Settings& settings);

}  // namespace xrun::trainer
