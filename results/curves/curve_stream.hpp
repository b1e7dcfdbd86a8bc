#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "results/curves/curve.hpp"

namespace xrun::results {

// A metric's name, and the next stretch of its curve, which is never empty.
using OnStretch = std::function<void(const std::string&, std::span<const CurvePoint>)>;

// Passes on the whole curves of those of these metrics that a run has, one after the other, each in
// order of step. They are those of a CurveReader, but memory does not grow with their length: long
// ones go through a temporary file.
void stream_curves(const Path& run_dir, const std::vector<std::string>& metrics,
                   const OnStretch& on_stretch);

}  // namespace xrun::results
