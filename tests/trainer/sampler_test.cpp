#include "trainer/data/sampler.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "xrun/trainer/dataset.hpp"

namespace xrun::trainer {
namespace {

using Indices = std::vector<std::int64_t>;

Indices first_indices(std::int64_t count) { return Split::whole(nullptr, count).indices; }

// What all ranks read of the batches from `first` to before `end`, in order.
Indices read_by_all(std::int64_t samples, Epoch epoch, std::int64_t batch_size, int ranks,
                    std::int64_t first = 0, std::int64_t end = 1000) {
  std::vector<Sampler> samplers;
  samplers.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    samplers.emplace_back(first_indices(samples), epoch, batch_size, rank, ranks);
  }
  Indices seen;
  for (auto batch = first; batch < std::min(end, samplers[0].batches()); ++batch) {
    for (const auto& sampler : samplers) {
      std::ranges::copy(sampler.share(batch), std::back_inserter(seen));
    }
  }
  return seen;
}

RC_GTEST_PROP(Sampler, AnEpochIsWholeEvenIfTheRanksChangeInTheMiddle, ()) {
  const auto samples = *rc::gen::inRange(1, 200);
  const auto batch_size = *rc::gen::inRange(1, 40);
  const auto change = *rc::gen::inRange(0, 10);
  const Epoch epoch{*rc::gen::inRange(0, 9), *rc::gen::inRange(0, 9)};
  auto seen = read_by_all(samples, epoch, batch_size, *rc::gen::inRange(1, 9), 0, change);
  std::ranges::copy(read_by_all(samples, epoch, batch_size, *rc::gen::inRange(1, 9), change),
                    std::back_inserter(seen));
  RC_ASSERT(seen == read_by_all(samples, epoch, batch_size, 1));
  std::ranges::sort(seen);
  RC_ASSERT(seen == first_indices(samples));
}

TEST(Sampler, TheOrderDependsOnTheSeedAndTheEpoch) {
  const auto order = read_by_all(50, {1, 2}, 8, 1);
  EXPECT_NE(order, first_indices(50));
  EXPECT_NE(order, read_by_all(50, {2, 1}, 8, 1));
  EXPECT_NE(order, read_by_all(50, {1, 3}, 8, 1));
  EXPECT_NE(order, read_by_all(50, {2, 2}, 8, 1));
}

TEST(Sampler, RankZeroGetsWhatALastBatchHas) {
  const Sampler first(first_indices(9), std::nullopt, 8, 0, 4);
  const Sampler second(first_indices(9), std::nullopt, 8, 1, 4);
  EXPECT_THAT(first.share(1), testing::ElementsAre(8));
  EXPECT_TRUE(second.share(1).empty());
  EXPECT_EQ(second.samples(0, 5), 9);
}

TEST(Split, HoldsOutTheSameFractionOfEachClass) {
  Indices labels(100, 0);
  std::fill_n(labels.begin(), 20, 1);
  auto train = Split::whole(nullptr, 100);
  const auto test = train.hold_out(0.2, labels);
  const auto val = train.hold_out(0.1, labels);
  const auto rare = [&](const Split& split) {
    return std::ranges::count_if(split.indices, [&](auto index) { return labels[index] == 1; });
  };
  EXPECT_THAT((Indices{train.size(), val.size(), test.size()}), testing::ElementsAre(70, 10, 20));
  EXPECT_THAT((Indices{rare(train), rare(val), rare(test)}), testing::ElementsAre(14, 2, 4));

  auto all = train.indices;
  for (const auto* split : {&val, &test})
    std::ranges::copy(split->indices, std::back_inserter(all));
  EXPECT_THAT(all, testing::UnorderedElementsAreArray(first_indices(100)));
}

}  // namespace
}  // namespace xrun::trainer
