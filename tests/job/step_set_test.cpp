#include "job/metrics/step_set.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <set>

namespace xrun::job {
namespace {

TEST(StepSet, HoldsWhatASetHolds) {
  EXPECT_TRUE(rc::check([] {
    std::set<std::int64_t> expected;
    std::array<StepSet, 2> halves;
    for (StepSet& half : halves) {
      for (int stretches = *rc::gen::inRange(0, 6); stretches > 0; --stretches) {
        std::int64_t step = *rc::gen::inRange(-40, 40);
        const int pace = *rc::gen::inRange(-2, 6);
        for (int count = *rc::gen::inRange(1, 10); count > 0; --count, step += pace) {
          half.add(step);
          expected.insert(step);
        }
      }
    }
    halves[0].add(halves[1]);
    halves[0].sort();
    for (int step = -100; step < 100; ++step)
      RC_ASSERT(halves[0].has(step) == expected.contains(step));
  }));
}

TEST(StepSet, SpansAllSteps) {
  StepSet ends;
  ends.add(INT64_MIN);
  ends.add(INT64_MAX);
  StepSet copy;
  copy.add(ends);
  EXPECT_TRUE(copy.has(INT64_MIN));
  EXPECT_TRUE(copy.has(INT64_MAX));
  EXPECT_FALSE(copy.has(0));
}

}  // namespace
}  // namespace xrun::job
