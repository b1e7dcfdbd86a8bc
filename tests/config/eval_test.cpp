#include "config/arithmetic.hpp"

#include "tests/config/support.hpp"

namespace xrun::config {

TEST(Eval, FollowsPython) {
  for (const auto& [expression, result] :
       std::initializer_list<std::pair<const char*, const char*>>{
           {"-2 ** 2 + 2 ** -1", "-3.5"},
           {"[-7 // 2, -7 % 2, 7.5 % -2, 1 << 70, ~5]",
            "[-4, 1, -0.5, 1180591620717411303424, -6]"},
           {"[round(2.5), round(2.675, 2), round(1250, -2), int(-1.9)]", "[2, 2.67, 1200, -1]"},
           {"1 < 2 <= 2 != 3 and 'b' not in ['a'] and None is not 0", "True"},
           {"1 / 0 if 0 else 0 and 1 / 0 or 'last'", "'last'"},
           {"'ab' * 2 + \"\\x41\" + 'é'[0]", "'ababAé'"},
           {"[0] * 2 + [len('é'), len({'a': 1}), 0x1F, 1_000]", "[0, 0, 1, 1, 31, 1000]"},
           {"max((1, 2.5)) + min('b', 'a') * 0 if False else float('inf')", "inf"},
       }) {
    EXPECT_EQ(evaluate_python(expression).repr(), result) << expression;
  }
}

TEST(Eval, CanReachNothingElse) {
  for (const char* expression :
       {"__import__('os')", "open('x')", "''.join", "(lambda: 1)()", "min", "1;2"}) {
    EXPECT_THAT(error_of([&] { evaluate_python(expression); }), HasSubstr("^")) << expression;
  }
}

TEST(Eval, RefusesResultsThatWouldFillTheMemory) {
  for (const char* expression :
       {"10 ** 10 ** 10", "1 << 10 ** 10", "'x' * 10 ** 12", "[[0] * 10 ** 6] * 10 ** 6"}) {
    EXPECT_NE(error_of([&] { evaluate_python(expression); }), "no error") << expression;
  }
}

}  // namespace xrun::config
