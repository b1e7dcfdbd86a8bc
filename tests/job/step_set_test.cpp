#include "job/metrics/step_set.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

namespace xrun::job {
namespace {

TEST(StepSet, HoldsWhatASetHolds) {
  EXPECT_TRUE(rc::check([] {
    std::set<std::int64_t> expected;
    StepSet steps;
    for (int stretches = *rc::gen::inRange(0, 12); stretches > 0; --stretches) {
      std::int64_t step = *rc::gen::inRange(-40, 40);
      const int pace = *rc::gen::inRange(-2, 6);
      for (int count = *rc::gen::inRange(1, 10); count > 0; --count, step += pace) {
        steps.add(step);
        expected.insert(step);
      }
      for (step = -100; step < 100; ++step) RC_ASSERT(steps.has(step) == expected.contains(step));
    }
  }));
}

TEST(StepSet, SpansAllSteps) {
  StepSet ends;
  ends.add(INT64_MIN);
  ends.add(INT64_MAX);
  EXPECT_TRUE(ends.has(INT64_MIN));
  EXPECT_TRUE(ends.has(INT64_MAX));
  EXPECT_FALSE(ends.has(0));
}

}  // namespace
}  // namespace xrun::job
