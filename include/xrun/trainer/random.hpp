#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

namespace xrun::trainer {

// Random numbers (SplitMix64) that depend only on a key, such as {seed, epoch, sample}, and are the
// same on every platform. Since each use makes its own from where it is in the run, a checkpoint
// needs no generator's state.
class Random {
 public:
  enum class Use : std::uint64_t { split, order, augmentation, model };

  Random(Use use, std::initializer_list<std::int64_t> key)
      : state_(static_cast<std::uint64_t>(use)) {
    for (const auto part : key) state_ = next() ^ static_cast<std::uint64_t>(part);
  }

  std::uint64_t next() {
    auto bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // Returns a number from `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(high - low + 1));
  }

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }

  bool coin() { return (next() & 1) != 0; }

  void shuffle(std::span<std::int64_t> items) {
    for (auto last = std::ssize(items) - 1; last > 0; --last) {
      std::swap(items[last], items[between(0, last)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace xrun::trainer
