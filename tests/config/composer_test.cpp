#include "xrun/config/composer.hpp"

#include "tests/config/support.hpp"

namespace xrun::config {
namespace {

Tree no_tree() { return {.path = "no-such-folder", .optional = true}; }

}  // namespace

TEST(Composer, IndexesASweepWithNoTree) {
  Composer composer(no_tree());
  const Sweep sweep = composer.expand({"+a=range(1000)", "+fixed=x", "+b=range(100)"}, true);
  EXPECT_EQ(sweep.size(), 100'000);
  EXPECT_THAT(sweep.swept(99'901), ElementsAre("+a=999", "+b=1"));
  EXPECT_EQ(composer.compose(sweep.overrides(99'901)).config, yaml("{a: 999, fixed: x, b: 1}"));
}

TEST(Composer, KeepsContinuousSpacesForSamplers) {
  const SearchSpace space =
      Composer(no_tree()).search_space({"+lr=tag(log,interval(1e-4,1))"}, true);
  const Space& rates = space.overrides.at(0).sweep.value();
  EXPECT_EQ(rates.kind, Space::Kind::interval);
  EXPECT_EQ(rates.stop, Value(1.0));
  EXPECT_THAT(rates.tags, ElementsAre("log"));
}

TEST(Composer, SettlesAShuffledListOnce) {
  Composer composer(no_tree());
  const Composition job = composer.compose({"+l=shuffle([0,1,2,3,4,5,6,7,8,9,10,11])"});
  EXPECT_EQ(composer.compose(job.overrides).config, job.config);
}

TEST(Composer, KeepsXrunsSettingsApart) {
  const Composition job =
      Composer(no_tree()).compose({"+a=1", "launcher=slurm", "launcher.env={A:b}"});
  EXPECT_EQ(job.config, yaml("a: 1"));
  EXPECT_THAT(job.overrides, ElementsAre("+a=1", "xrun/launcher=slurm", "xrun.launcher.env={A:b}"));
  EXPECT_EQ(job.xrun.at("launcher.env.A").origin(), "override 'launcher.env={A:b}'");
  EXPECT_EQ(job.hydra.at("overrides.task"), yaml("[+a=1]"));
  EXPECT_TRUE(is_xrun_override(job.overrides[1]));
  EXPECT_FALSE(is_xrun_override("+xrunner=1"));
}

TEST(Composer, OverridesAStoredComposition) {
  Composition job =
      Composer({.path = "no-such-folder", .name = "train", .with_builtin = true}).compose({"+a=1"});
  apply_overrides(job, {"a=2", "launcher=slurm", "launcher.time=2h"});
  EXPECT_EQ(job.config.at("a"), Value(2));
  EXPECT_EQ(job.xrun.at("launcher.name"), Value("slurm"));
  EXPECT_EQ(job.xrun.at("launcher.time"), Value("2h"));
  EXPECT_EQ(job.hydra.at("job.override_dirname"), Value("+a=1,a=2"));
  EXPECT_THAT(error_of([&] { apply_overrides(job, {"model=other"}); }), HasSubstr("is a group"));
}

}  // namespace xrun::config
