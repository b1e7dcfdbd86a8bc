#include "trainer/distributed/shared_memory.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "xrun/error.hpp"
#include "xrun/trainer/random.hpp"

namespace xrun::trainer {
namespace {

using namespace std::chrono_literals;
using Wait = SharedMemory::Wait;

class SharedMemoryTest : public testing::Test {
 protected:
  SharedMemoryTest() { create_directories(folder_); }
  ~SharedMemoryTest() override { remove_all(folder_); }

  void connect(int size, std::chrono::milliseconds timeout = 2min) {
    ranks_.clear();
    ranks_.push_back(SharedMemory::create(folder_, {0, size, timeout}));
    for (int rank = 1; rank < size; ++rank) {
      ranks_.push_back(SharedMemory::join(ranks_[0]->invitation(), {rank, size, timeout}));
    }
  }

  template <class Action>
  void on_each_rank(Action action) {
    std::vector<std::jthread> threads;
    threads.reserve(ranks_.size());
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
      threads.emplace_back(action, std::ref(*ranks_[rank]), rank);
    }
  }

  void sum_alone(Wait wait) {
    std::vector<float> numbers(4);
    ranks_[0]->sum(std::span(numbers), wait);
  }

  std::filesystem::path folder_ = testing::TempDir() + "shm-" + std::to_string(getpid());
  std::vector<std::unique_ptr<SharedMemory>> ranks_;
};

// Of such different sizes that another order of adding gives another sum.
std::vector<float> contribution(int rank, std::size_t size) {
  Random random(Random::Use::model, {rank});
  std::vector<float> numbers(size);
  for (auto& number : numbers) {
    number = static_cast<float>(random.uniform(-1, 1) * (random.coin() ? 1e6 : 1));
  }
  return numbers;
}

TEST_F(SharedMemoryTest, EveryRankGetsTheSumInTheOrderOfTheRanks) {
  for (const int size : {1, 2, 3, 7}) {
    connect(size);
    for (const std::size_t count : {0, 1, 5, 1025, 300'001}) {
      auto expected = contribution(0, count);
      for (int rank = 1; rank < size; ++rank) {
        std::ranges::transform(expected, contribution(rank, count), expected.begin(), std::plus());
      }
      on_each_rank([&](SharedMemory& memory, int rank) {
        auto numbers = contribution(rank, count);
        memory.sum(std::span(numbers), rank % 2 == 0 ? Wait::sleep : Wait::spin_first);
        EXPECT_TRUE(numbers == expected) << size << " ranks, " << count << " numbers";
      });
    }
  }
}

TEST_F(SharedMemoryTest, CollectivesInQuickSuccessionDoNotMix) {
  connect(3);
  on_each_rank([](SharedMemory& memory, int rank) {
    for (int round = 0; round < 300; ++round) {
      std::vector<double> numbers(1 + round * 37 % 500, round + rank);
      memory.sum(std::span(numbers), Wait::sleep);
      EXPECT_TRUE(numbers == std::vector(numbers.size(), 3.0 * round + 3));

      std::vector<int> message(round == 0 ? 700'000 : 9, round * 10 + rank);
      memory.broadcast(std::as_writable_bytes(std::span(message)), Wait::sleep);
      EXPECT_TRUE(message == std::vector(message.size(), round * 10));
    }
  });
}

TEST_F(SharedMemoryTest, NoticesAPeerThatIsGone) {
  connect(3);
  ranks_[2].reset();
  EXPECT_THAT([&] { sum_alone(Wait::spin_first); },
              testing::ThrowsMessage<Error>("rank 0 lost its peer: rank 2 has ended"));
}

TEST_F(SharedMemoryTest, SleepsWhileAPeerIsLateAndThenGivesUp) {
  connect(2, 300ms);
  const auto cpu_before = std::clock();
  EXPECT_THAT([&] { sum_alone(Wait::spin_first); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("no answer in 0.3 s")));
  EXPECT_LT(std::clock() - cpu_before, CLOCKS_PER_SEC / 20);
}

TEST_F(SharedMemoryTest, HasNoNameToLeaveBehind) {
  connect(2);
  EXPECT_TRUE(is_empty(folder_));
}

TEST_F(SharedMemoryTest, RefusesAnotherJobsMemory) {
  connect(1);
  const auto invitation = ranks_[0]->invitation();
  EXPECT_THROW(SharedMemory::join(invitation.substr(0, invitation.size() - 1), {1, 2, 1s}), Error);
}

}  // namespace
}  // namespace xrun::trainer
