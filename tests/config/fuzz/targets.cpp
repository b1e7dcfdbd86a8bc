#include "tests/config/fuzz/targets.hpp"

#include <stdexcept>

#include "config/arithmetic.hpp"
#include "xrun/config/composer.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::config {
namespace {

// What was accepted once must not be refused in the form that xrun gave it.
template <class Read>
void expect_same(const Value& expected, Read read) {
  std::string got;
  try {
    const Value value = read();
    if (value == expected) return;
    got = value.repr();
  } catch (const UsageError& error) {
    got = error.what();
  }
  throw std::logic_error("expected " + expected.repr() + ", but got " + got);
}

Composer& empty_composer() {
  static Composer composer({.path = "no-such-folder", .optional = true});
  return composer;
}

void fuzz_yaml(const std::string& input) {
  const Value tree = parse_yaml(input, "input");
  expect_same(tree, [&] { return parse_yaml(to_yaml(tree), "output"); });
}

void fuzz_override(const std::string& input) {
  const Override parsed = parse_override(input);
  if (!parsed.sweep) {
    expect_same(parsed.element.value,
                [&] { return parse_override("k=" + parsed.element.text).element.value; });
  }
  const Sweep sweep = empty_composer().expand({"+a={b:[1,2]}", "+r=${a}", input}, true);
  if (sweep.size() > 0) empty_composer().compose(sweep.overrides(sweep.size() - 1));
}

// Freezing and thawing must give what resolving at once does.
void fuzz_interpolation(const std::string& input) {
  Composition job =
      empty_composer().compose({"+a={b:[1,x]}", "+n=2", "+s=${oc.env:XT_UNSET_KEY,b}"});
  job.config.set("k", input);
  Resolver resolver(job, {});
  resolver.with_time_settled(job.config);
  const Value frozen = resolver.frozen_config();
  const Value resolved = resolver.resolved_config();
  if (resolved.repr().find("xrun:") == std::string::npos)
    expect_same(resolved, [&] { return thaw(frozen, {}); });
}

void fuzz_eval(const std::string& input) { evaluate_python(input); }

}  // namespace

std::vector<FuzzTarget> fuzz_targets() {
  return {
      {"yaml",
       fuzz_yaml,
       {"a: &x {b: [1, 'c', \"\\u00e9\\n\"], 0x1F: ~}\nd:\n  <<: *x\n",
        "- - 1.5e3\n- ? k\n  : !!str 1:30\n",
        "%YAML 1.1\n---\na: |+2\n   b\n\nc: >-\n d\n e\nf: g\n  h # i\n...\n", "\xFF\xFEk",
        "- &a >+\n  b\n\n- [???, *a, \"\\ud83d\\ude80\\_\n\n \"]\n"}},
      {"override",
       fuzz_override,
       {"+k=[1,'a\\'',{b:${c}}]", "~a.b.0=1", "++r.x=a\\ b,-1e3,null",
        "+k=sort(range(0,1,0.25),reverse=true)", "+z=zip(p=choice(1,2),q=int(shuffle(1.5,'2')))",
        "hydra/job_logging@x=glob(*,exclude=[d*])", "+k=tag(log,interval(1,2))",
        "launcher.env={A:str(true)}", "hydra.job.config=bool(0)", "~hydra.run", "xrun=float(1)"}},
      {"interpolation",
       fuzz_interpolation,
       {R"(x\${a} \\${a.b[0]} ${.n})", "${a.${s}[1]}", "${oc.select:no,{k: [${s}, 'q\\'${n}']}}",
        "${oc.env:XT_UNSET_KEY,${oc.decode:'[${n}]'}}", "${oc.create:[${s}]}${oc.dict.values:a}",
        "${eval:'${n} * \"${s}\"'}${xrun:rank}", "${now:%Y}${hydra:job.override_dirname}"}},
      {"eval",
       fuzz_eval,
       {"-2 ** 3 // 0x7 % 1.5e3 << 1", "min([1, 2.5], (3,))[0] if not 1 < 2 <= 3 else None",
        "round(float('1e9') / 7, -2) or len('a\\x41' * 3)",
        "abs(int(10 ** 30 & ~1)) in {1: True}"}},
  };
}

}  // namespace xrun::config
