#include "job/all_reduce.hpp"

#include <gtest/gtest.h>

#include "xrun/error.hpp"

namespace xrun::job {
namespace {

// Rank 0's view of two ranks, of which the other holds twice as much.
struct TwoRanks : SummedArray {
  std::vector<float> held;
  bool spoils_last_element = false;

  void assign(std::vector<float> given) override { held = std::move(given); }
  void sum() override {
    for (float& number : held) number *= 3;
    if (spoils_last_element && held.size() > 1) held.back() += 1;
  }
  std::vector<float> numbers() override { return held; }
};

std::string error_of_check(TwoRanks& array, int world_size) {
  try {
    check_all_reduce(array, {0, world_size, "test", "cpu"});
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(AllReduce, OneWrongElementIsFound) {
  TwoRanks array;
  EXPECT_EQ(error_of_check(array, 2), "");
  array.spoils_last_element = true;
  EXPECT_EQ(error_of_check(array, 2),
            "test gave rank 0 a wrong sum: element 8388607 of 8388608 is 22, and should be 21");
}

TEST(AllReduce, AMissingRankIsFound) {
  TwoRanks array;
  EXPECT_EQ(error_of_check(array, 3),
            "test gave rank 0 a wrong sum: element 0 of 1 is 3, and should be 6");
}

}  // namespace
}  // namespace xrun::job
