#include "runner/driver/claim.hpp"

#include <gtest/gtest.h>

#include "base/host.hpp"

namespace xrun::runner {
namespace {

class Claiming : public testing::Test {
 protected:
  Claiming() { create_directory(sweep.claims()); }

  void write_rival(int number, const std::string& renewal) const {
    write_atomically(sweep.claims() / std::to_string(number), "login2 boot 0\n" + renewal);
  }

  // Returns whether it got the claim within that many looks, a second apart.
  bool keeps_trying(int seconds) {
    for (; seconds > 0; --seconds, now += Seconds(1)) {
      if (claim.try_to_take()) return true;
    }
    return false;
  }

  ScratchDir folder;
  job::SweepDir sweep{folder.path()};
  Seconds now{0};
  Claim claim{sweep, [this] { return now; }};
};

TEST_F(Claiming, ThatOfAnotherMachineHoldsWhileItIsRenewed) {
  for (const char* renewal : {"1", "2", "3"}) {
    write_rival(0, renewal);
    EXPECT_FALSE(keeps_trying(25));
  }
  EXPECT_EQ(claim.rival(), "login2");
  EXPECT_TRUE(keeps_trying(10));
}

TEST_F(Claiming, APauseOfTheFileServerLetsNoneLapse) {
  write_rival(0, "1");
  EXPECT_FALSE(keeps_trying(5));
  now += Seconds(600);
  EXPECT_FALSE(keeps_trying(15));
}

TEST_F(Claiming, ASuspendedDriverLearnsThatItWasReplaced) {
  ASSERT_TRUE(claim.try_to_take());
  EXPECT_FALSE(claim.is_lost());
  write_rival(1, "");
  EXPECT_TRUE(claim.is_lost());
}

}  // namespace
}  // namespace xrun::runner
