#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace xrun::runner {

// Gives the same random numbers under every standard library, which std's distributions do not.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream)
      : engine_(seed ^ (stream * 0x9E3779B97F4A7C15)) {}

  // Returns a number in [0, 1).
  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 11), -53); }
  std::size_t below(std::size_t count) { return engine_() % count; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace xrun::runner
