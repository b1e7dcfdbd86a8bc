#include "xrun/trainer/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "job/code/store.hpp"
#include "trainer/supervision.hpp"

namespace xrun::trainer {

std::int64_t element_count(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

void ArrayDataset::read(std::int64_t index, Random* /*augmentation*/, std::span<float> input,
                        std::span<float> target) const {
  std::copy_n(inputs_.begin() + index * std::ssize(input), input.size(), input.begin());
  std::copy_n(targets_.begin() + index * std::ssize(target), target.size(), target.begin());
}

Split Split::whole(std::shared_ptr<const Dataset> dataset, std::int64_t size) {
  Split split{std::move(dataset), std::vector<std::int64_t>(size)};
  std::iota(split.indices.begin(), split.indices.end(), 0);
  return split;
}

Split Split::hold_out(double fraction, std::span<const std::int64_t> labels) {
  const auto total = size();
  const auto wanted =
      std::min<std::int64_t>(total, std::llround(fraction * static_cast<double>(labels.size())));
  // Evenly spaced picks from a list that is sorted by class, and shuffled within each.
  auto order = std::exchange(indices, {});
  Random(Random::Use::split, {total}).shuffle(order);
  std::ranges::stable_sort(order, {}, [&](std::int64_t index) { return labels[index]; });
  Split held{dataset, {}};
  for (std::int64_t seen = 0; const auto index : order) {
    const bool is_due = (++seen * wanted + total / 2) / total > held.size();
    (is_due ? held.indices : indices).push_back(index);
  }
  std::ranges::sort(indices);
  std::ranges::sort(held.indices);
  return held;
}

std::string Data::digest() const {
  constexpr std::int64_t most_slow_samples = 256;
  std::vector<float> sample(element_count(input) + targets);
  const std::span<float> values(sample);
  std::string all;
  for (const Split* split : {&train, &val}) {
    if (split->size() == 0) continue;
    const std::int64_t stride =
        split->dataset->is_slow() ? 1 + (split->size() / most_slow_samples) : 1;
    for (std::int64_t place = 0; const std::int64_t index : split->indices) {
      all += split->dataset->identity(index);
      if (place++ % stride == 0) {
        split->dataset->read(index, nullptr, values.first(values.size() - targets),
                             values.last(targets));
        all.append(reinterpret_cast<const char*>(sample.data()), values.size_bytes());
      }
      all = job::content_digest(all);
      if (place % 1000 == 0) heartbeat();
    }
  }
  return all;
}

}  // namespace xrun::trainer
