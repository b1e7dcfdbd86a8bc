#include "runner/search/sampler.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runner/search/random.hpp"

namespace xrun::runner {
namespace {

std::size_t prime_after(std::size_t number) {
  for (std::size_t candidate = number + 1;; ++candidate) {
    std::size_t divisor = 2;
    while (candidate % divisor != 0) ++divisor;
    if (divisor == candidate) return candidate;
  }
}

// Mirrors the digits of `number` about the radix point, and maps each through a random permutation.
double scrambled_radical_inverse(std::size_t number, std::size_t base, Random random) {
  std::vector<std::size_t> digits(base);
  std::iota(digits.begin(), digits.end(), 0);
  double position = 0;
  double weight = 1;
  while (weight > 1e-9) {
    for (std::size_t i = base; i > 1; --i) std::swap(digits[i - 1], digits[random.below(i)]);
    weight /= static_cast<double>(base);
    position += weight * static_cast<double>(digits[number % base]);
    number /= base;
  }
  return position;
}

class RandomSampler : public Sampler {
 public:
  RandomSampler(Space space, std::uint64_t seed) : space_(std::move(space)), seed_(seed) {}

  Overrides ask(std::size_t trial) override {
    Point point;
    for (std::size_t base = 2; point.size() < space_.dimensions.size(); base = prime_after(base)) {
      point.push_back(scrambled_radical_inverse(trial, base, Random(~seed_, base)));
    }
    return space_.overrides_at(point);
  }

 private:
  Space space_;
  std::uint64_t seed_;
};

}  // namespace

std::unique_ptr<Sampler> random_sampler(Space space, std::uint64_t seed) {
  return std::make_unique<RandomSampler>(std::move(space), seed);
}

std::unique_ptr<Sampler> make_sampler(const job::SearchSettings& search, Space space) {
  if (search.sweeper == "random") return random_sampler(std::move(space), search.seed);
  return tpe_sampler(std::move(space), search.seed, search.startup_trials);
}

}  // namespace xrun::runner
