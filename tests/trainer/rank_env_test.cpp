#include "trainer/rank_process.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

std::vector<int> gpus_of_ranks(int ranks, double gpus_per_proc, int visible) {
  std::vector<int> gpus;
  for (RankEnv env{{.local_world_size = ranks, .gpus_per_proc = gpus_per_proc}};
       env.local_rank < ranks; ++env.local_rank) {
    gpus.push_back(env.gpu_index(visible));
  }
  return gpus;
}

TEST(RankEnv, DealsOutWholeAndFractionalGpus) {
  EXPECT_EQ(gpus_of_ranks(3, 1, 4), (std::vector{0, 1, 2}));
  EXPECT_EQ(gpus_of_ranks(2, 2, 4), (std::vector{0, 2}));
  EXPECT_EQ(gpus_of_ranks(3, 0.4, 2), (std::vector{0, 0, 1}));
  EXPECT_EQ(gpus_of_ranks(4, 1.0 / 3, 2), (std::vector{0, 0, 0, 1}));
}

TEST(RankEnv, EveryRankRefusesTooFewGpus) {
  const RankEnv first_of_three{{.local_world_size = 3, .gpus_per_proc = 1}};
  EXPECT_THROW(first_of_three.gpu_index(2), Error);
  EXPECT_THROW(gpus_of_ranks(3, 0.5, 1), Error);
}

}  // namespace
}  // namespace xrun::trainer
