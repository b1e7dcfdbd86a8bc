#include "runner/search/sampler.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"
#include "runner/search/fronts.hpp"

namespace xrun::runner {
namespace {

Space space_of(const Overrides& lines) { return Space::of({true, config::parse_overrides(lines)}); }

double number_in(const std::string& line) { return std::stod(line.substr(line.find('=') + 1)); }

// It is least where the first key is 1.
double bowl_loss(const Overrides& swept) { return std::pow(number_in(swept[0]) - 1, 2); }

// Runs trials one at a time, as a search does.
std::vector<Overrides> run_trials(Sampler& sampler, std::size_t count,
                                  const std::function<double(const Overrides&)>& loss = bowl_loss) {
  std::vector<Overrides> trials;
  for (std::size_t trial = 0; trial < count; ++trial) {
    trials.push_back(sampler.ask(trial));
    sampler.tell(trial, trials.back(), {loss(trials.back())});
  }
  return trials;
}

Space mixed_space() {
  return space_of({"+x=interval(-5,5)", "+n=int(interval(1,4))", "+kind=choice(a,b)",
                   "+lr=tag(log,interval(1e-4,1))", "+w=range(0,50,10)"});
}

// A stored search resumes only if these stay as the first release drew them.
TEST(Tpe, DrawsTheTrialsThatStoredSearchesExpect) {
  const auto sampler =
      make_sampler({.sweeper = job::Sweeper::tpe, .seed = 7, .startup_trials = 3}, mixed_space());
  std::vector<std::string> trials;
  for (const Overrides& swept : run_trials(*sampler, 12)) trials.push_back(join(swept, " "));
  const std::vector<std::string> expected{
      "+x=-4.5955 +n=4 +kind=a +lr=0.0043964 +w=30",  "+x=0.4045 +n=3 +kind=b +lr=0.0011794 +w=40",
      "+x=-2.0955 +n=1 +kind=a +lr=0.8488 +w=0",      "+x=0.4167 +n=2 +kind=b +lr=0.00015946 +w=40",
      "+x=4.512 +n=1 +kind=a +lr=0.0005065 +w=40",    "+x=3.008 +n=4 +kind=b +lr=0.0001134 +w=20",
      "+x=-0.1416 +n=2 +kind=b +lr=0.010267 +w=20",   "+x=2.6894 +n=3 +kind=b +lr=0.000557 +w=40",
      "+x=-0.3808 +n=1 +kind=b +lr=0.00012004 +w=30", "+x=1.2692 +n=3 +kind=a +lr=0.00033 +w=30",
      "+x=1.0586 +n=3 +kind=a +lr=0.00022734 +w=30",  "+x=2.5643 +n=3 +kind=a +lr=0.001806 +w=20",
  };
  EXPECT_EQ(trials, expected);
}

TEST(Tpe, DependsOnlyOnTheSeedAndThePast) {
  const auto trials = run_trials(*tpe_sampler(mixed_space(), 1, 3), 10);
  EXPECT_EQ(run_trials(*tpe_sampler(mixed_space(), 1, 3), 10), trials);
  EXPECT_NE(run_trials(*tpe_sampler(mixed_space(), 2, 3), 10), trials);

  const auto resumed = tpe_sampler(mixed_space(), 1, 3);
  for (const std::size_t trial : {8, 3, 0, 5, 1, 7, 2, 6, 4})
    resumed->tell(trial, trials[trial], {bowl_loss(trials[trial])});
  EXPECT_EQ(resumed->ask(9), trials[9]);
}

TEST(Tpe, DrawsAtRandomUntilEnoughTrialsHaveAScore) {
  const auto random = run_trials(*random_sampler(mixed_space(), 1), 6);
  int trial = 0;
  const auto two_fail = [&](const Overrides& swept) {
    return ++trial <= 2 ? NAN : bowl_loss(swept);
  };
  const auto trials = run_trials(*tpe_sampler(mixed_space(), 1, 3), 6, two_fail);
  EXPECT_TRUE(std::equal(trials.begin(), trials.begin() + 5, random.begin()));
  EXPECT_NE(trials[5], random[5]);
}

TEST(Tpe, GoesByTheOrderOfLossesAndNotTheirScale) {
  const auto stretched = [](const Overrides& swept) { return 1e6 * std::exp(bowl_loss(swept)); };
  EXPECT_EQ(run_trials(*tpe_sampler(mixed_space(), 1, 3), 12, stretched),
            run_trials(*tpe_sampler(mixed_space(), 1, 3), 12));
}

// Tells a sampler five trials near x=1 and five near x=9, and returns the x that it asks for next.
double next_x(std::uint64_t seed, const Result& near_one, const Result& near_nine) {
  const auto sampler = tpe_sampler(space_of({"x=interval(0,10)"}), seed, 5);
  for (std::size_t i = 0; i < 5; ++i) {
    sampler->tell(i, {"x=1." + std::to_string(i)}, near_one);
    sampler->tell(5 + i, {"x=9." + std::to_string(i)}, near_nine);
  }
  return number_in(sampler->ask(10)[0]);
}

TEST(Tpe, RanksATrialThatGotFurtherHigherWhateverItsLoss) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const double as_if_worse = next_x(seed, {2}, {1});
    EXPECT_NE(next_x(seed, {1}, {2}), as_if_worse);
    EXPECT_EQ(next_x(seed, {.loss = 1, .pruned_at = 4}, {2}), as_if_worse);
    EXPECT_EQ(next_x(seed, {.loss = 1, .pruned_at = 1}, {.loss = 2, .pruned_at = 4}), as_if_worse);
  }
}

TEST(Tpe, KeepsAwayFromTrialsThatHaveNoScore) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) EXPECT_LT(next_x(seed, {1}, {NAN}), 8) << seed;
}

TEST(Tpe, AvoidsRepeatingATrial) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto trials = run_trials(*tpe_sampler(space_of({"n=int(interval(1,20))"}), seed, 2), 8);
    EXPECT_EQ(std::set(trials.begin(), trials.end()).size(), 8U) << seed;
  }
}

TEST(Tpe, ClosesInOnTheMinimum) {
  const Space space = space_of({"+x=interval(-5,5)", "+n=int(interval(1,4))", "+kind=choice(a,b)"});
  const auto trials = run_trials(*tpe_sampler(space, 1, 10), 40);
  const auto is_near = [](const Overrides& swept) { return bowl_loss(swept) < 1; };
  EXPECT_GE(std::count_if(trials.begin() + 20, trials.end(), is_near), 12);  // 4 at random
  std::set<std::string> levels;
  for (const Overrides& swept : trials) levels.insert(swept[1]);
  EXPECT_THAT(levels, testing::ElementsAre("+n=1", "+n=2", "+n=3", "+n=4"));
}

TEST(Tpe, BeatsRandomSearch) {
  const Space space = space_of({"x=interval(-5,5)", "y=interval(-5,5)"});
  const auto loss = [](const Overrides& swept) {
    return bowl_loss(swept) + std::pow(number_in(swept[1]) + 2, 2);
  };
  const auto best_of = [&](const std::unique_ptr<Sampler>& sampler) {
    double best = INFINITY;
    for (const Overrides& swept : run_trials(*sampler, 50, loss))
      best = std::min(best, loss(swept));
    return best;
  };
  int wins = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed)
    wins += best_of(tpe_sampler(space, seed, 10)) < best_of(random_sampler(space, seed)) ? 1 : 0;
  EXPECT_GE(wins, 16);  // an equal would win so often with a chance of 0.6%
}

TEST(Tpe, GoesOnFromEarlierTrialsAsFromItsOwn) {
  const auto trials = run_trials(*tpe_sampler(mixed_space(), 1, 3), 10);
  std::vector<EarlierTrial> earlier;
  earlier.reserve(6);
  for (std::size_t i = 0; i < 6; ++i) earlier.push_back({trials[i], {bowl_loss(trials[i])}});
  EXPECT_EQ(run_trials(*tpe_sampler(mixed_space(), 1, 3, earlier), 4),
            std::vector(trials.begin() + 6, trials.end()));
}

TEST(Tpe, LearnsAKeyFromTheTrialsThatHaveIt) {
  Space space = space_of({"opt=adam,sgd", "momentum=interval(0,10)"});
  space.dimensions[1].absent_under = {{"opt=adam"}};
  const auto loss = [](const Overrides& swept) {
    EXPECT_EQ(swept.size(), swept[0] == "opt=sgd" ? 2U : 1U);
    return swept.size() == 1 ? 5 : std::abs(number_in(swept[1]) - 8);
  };
  const auto trials = run_trials(*tpe_sampler(space, 1, 10), 40, loss);
  const auto is_near = [&](const Overrides& swept) { return loss(swept) < 1; };
  EXPECT_GE(std::count_if(trials.begin() + 20, trials.end(), is_near), 10);  // 2 at random
}

TEST(Tpe, SpreadsItsTrialsAlongTheParetoFront) {
  // The front is all of x from 0 to 1, at y=0.
  const auto sampler = tpe_sampler(space_of({"x=interval(0,1)", "y=interval(0,1)"}), 1, 10);
  std::set<int> quarters;
  int near_front = 0;
  for (std::size_t trial = 0; trial < 60; ++trial) {
    const Overrides swept = sampler->ask(trial);
    const double x = number_in(swept[0]);
    const double y = number_in(swept[1]);
    sampler->tell(trial, swept, Result::of({x + y, 1000 * (1 - x + y)}));
    if (trial < 20 || y > 0.15) continue;
    ++near_front;
    quarters.insert(static_cast<int>(4 * x));
  }
  EXPECT_GE(near_front, 20);  // 6 at random
  EXPECT_THAT(quarters, testing::IsSupersetOf({0, 1, 2, 3}));
}

TEST(Fronts, ComeInOrderAndTheMostVolumeFirst) {
  const std::vector<results::Losses> all{{9, 9}, {0, 10}, {2, 2}, {2.01, 1.99}, {10, 0}, {3, 3}};
  const std::vector<std::size_t> order = best_by_fronts(all, 9);
  EXPECT_THAT(order, testing::ElementsAre(testing::AnyOf(2, 3), testing::AnyOf(1, 4),
                                          testing::AnyOf(1, 4), testing::AnyOf(2, 3), 5, 0));
  EXPECT_EQ(best_by_fronts(all, 2), std::vector(order.begin(), order.begin() + 2));
}

TEST(RandomSampler, PutsOneOfSixteenTrialsInEachSixteenth) {
  const auto sampler = random_sampler(space_of({"n=int(interval(1,16))"}), 3);
  const auto trials = run_trials(*sampler, 16);
  EXPECT_EQ(std::set(trials.begin(), trials.end()).size(), 16U);
}

}  // namespace
}  // namespace xrun::runner
