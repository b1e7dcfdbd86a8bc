#include "xrun/config/resolve.hpp"

#include <array>
#include <cstdlib>

#include "config/merge.hpp"
#include "tests/config/support.hpp"

namespace xrun::config {
namespace {

Composition composition_of(std::string_view text, const std::vector<std::string>& overrides = {}) {
  Composition job = Composer({.path = "no-such-folder", .optional = true}).compose(overrides);
  merge_into(job.config, yaml(text));
  return job;
}

}  // namespace

class Secrets : public testing::Test {
 protected:
  void SetUp() override { set("7304"); }
  void TearDown() override {
    for (const char* name : names) unsetenv(name);
  }
  static void set(const char* value) {
    for (const char* name : names) setenv(name, value, 1);
  }
  static constexpr std::array names = {"XT_TOKEN", "XT_URL", "XT_KEYS"};
};

TEST_F(Secrets, AreStoredAsInterpolationsAndResolvedOnTheWorker) {
  const Composition job = composition_of(R"(
    direct: ${oc.env:XT_TOKEN}
    listed: ${oc.env:XT_URL}
    copy: ${direct}
    longer: a\\${copy}\${b}
    decoded: ${oc.decode:${direct}}
    as_text: ${oc.select:none,''}${decoded}
    computed: ${eval:'${decoded} + ${oc.select:n}'}
    default: ${oc.env:XT_UNSET,${decoded}}
    nested: {l: ['${copy}']}
    whole: ${nested}
    created: '${oc.create:{k: [${direct}]}}'
    inside: ${created.k.0}
    parsed: "${oc.create:'k: ${direct}'}"
    inside_parsed: ${parsed.k}
    table: {'7304': first, '9': {it's: second}}
    chosen: ${table.${direct}}
    n: 1
  )",
                                         {"xrun.secrets=[XT_URL]"});
  Value frozen = Resolver(job, {}).frozen_config();
  EXPECT_EQ(frozen.at("copy"), Value("${oc.env:XT_TOKEN}"));
  EXPECT_EQ(thaw(frozen, {}), Resolver(job, {}).resolved_config());

  set("9");
  const Value expected = Resolver(job, {}).resolved_config();
  EXPECT_EQ(expected.at("computed"), Value(10));
  EXPECT_EQ(thaw(yaml(to_yaml(frozen)), {}), expected);
  for (const auto& [key, value] : frozen.as_map())
    EXPECT_EQ(thaw(value, {}), expected.at(key.text()));
  frozen.erase("table");
  frozen.erase("chosen");
  EXPECT_THAT(to_yaml(frozen), Not(HasSubstr("7304")));
}

TEST_F(Secrets, OtherVariablesAreSettledAtSubmission) {
  const Composition job = composition_of("a: ${oc.env:XT_KEYS}");
  EXPECT_EQ(Resolver(job, {}).frozen_config(), yaml("a: '7304'"));
}

TEST_F(Secrets, NeedBeSetOnlyOnTheWorker) {
  const Composition job = composition_of("a: ${oc.env:XT_UNSET_PASSWORD}");
  const Value frozen = Resolver(job, {}).frozen_config();
  EXPECT_THAT(error_of([&] { thaw(frozen, {}); }),
              HasSubstr("XT_UNSET_PASSWORD is not set on the worker"));
}

TEST_F(Secrets, StayOutOfTheWorkersErrors) {
  for (const char* secret : {"7304 (", "'${x7304}'", "${f7304:1}"}) {
    set(secret);
    for (const char* text : {"${oc.decode:${oc.env:XT_TOKEN}}", "${eval:${oc.env:XT_TOKEN}+1}"}) {
      EXPECT_THAT(error_of([&] { thaw_text(text, {}); }), HasSubstr("not shown")) << secret;
      EXPECT_THAT(error_of([&] { thaw_text(text, {}); }), Not(HasSubstr("7304"))) << secret;
    }
  }
}

TEST(Resolver, LeavesWorkersFactsToTheWorker) {
  const Composition job =
      composition_of("seed: ${eval:'10 + ${xrun:rank}'}\nm: ???\nl: [1, '${seed}']");
  Resolver resolver(job, {});
  const WorkerFacts facts{{"rank", 2}};
  EXPECT_EQ(thaw(resolver.frozen_config(), facts), yaml("{seed: 12, m: ???, l: [1, 12]}"));
  EXPECT_EQ(thaw_text(resolver.frozen_text("--seed=${seed} \\${HOME}"), facts),
            "--seed=12 ${HOME}");
  EXPECT_EQ(thaw_text(resolver.frozen_text("${l}"), facts), "[1, 12]");
  EXPECT_THAT(error_of([&] { resolver.frozen_text("${xrun:rnak}"); }),
              HasSubstr("Did you mean 'rank'?"));
  EXPECT_THAT(error_of([&] { resolver.frozen_text("${HOME}"); }), HasSubstr("write '\\${'"));
}

TEST(Resolver, GivesAJobItsDirectory) {
  const Composition job =
      composition_of("l: ['${hydra:runtime.output_dir}', '${hydra:run.dir}', '${hydra:job.num}']");
  Resolver resolver(job, {.output_dir = "/runs/${x}/3", .number = 3, .multirun = true});
  EXPECT_EQ(thaw(resolver.frozen_config(), {}).at("l"),
            yaml("['/runs/${x}/3', '/runs/${x}/3', 3]"));
}

TEST(Resolver, KeepsTheTextOfWhatOnlyAScriptCanResolve) {
  const Composition job = composition_of("a: 1\nb: ${a}\nc: ${mul:2,3}");
  EXPECT_EQ(thaw(Resolver(job, {}).frozen_config_where_possible(), {}),
            yaml("{a: 1, b: 1, c: '${mul:2,3}'}"));
}

TEST(Resolver, SettlesOnlyTimeForAScript) {
  const Composition job = composition_of(R"(
    mixed: ${now:%Y}/${oc.env:XT_UNSET}/\${x}
    nested: ${f:${now:%Y},[${ a }]}
    name: ${hydra:job.override_dirname}
    other: ${ a }
  )",
                                         {"+a=1"});
  const std::chrono::sys_days day = std::chrono::year(2031) / 6 / 15;
  EXPECT_EQ(Resolver(job, {.now = day}).with_time_settled(job.config), yaml(R"(
    a: 1
    mixed: 2031/${oc.env:XT_UNSET}/\${x}
    nested: ${f:'2031',[${a}]}
    name: +a=1
    other: ${ a }
  )"));
}

TEST(Resolver, ACopiedValueKeepsTheOriginOfItsSource) {
  const Composition job = composition_of("{}", {"+n=many", "launcher.nodes=${n}"});
  EXPECT_EQ(Resolver(job, {}).frozen_xrun().at("launcher.nodes").origin(), "override '+n=many'");
}

}  // namespace xrun::config
