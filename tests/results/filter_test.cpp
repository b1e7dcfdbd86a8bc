#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "results/index_file.hpp"
#include "results/run_rows.hpp"
#include "results/search.hpp"
#include "xrun/config/json.hpp"

namespace xrun::results {
namespace {

Catalog known_keys() {
  return {{"a.depth", "b.depth", "big", "gone", "hidden", "id", "lr", "name", "optimizer.momentum",
           "patience", "shuffle"},
          {"loss", "lr", "top 5 (%)", "val/accuracy"}};
}

// An index in memory whose one sweep has these runs.
Index index_of(std::vector<Run> runs) {
  Index db = index_in_memory();
  db->exec("INSERT INTO sweep_rows (number, name, created, runs) VALUES (1, 'sweep', 0, " +
           std::to_string(runs.size()) + ")");
  RunRows rows(*db, "/");
  ValueWriter values(*db, 1);
  for (int index = 0; Run& run : runs) {
    run.index = index++;
    values.add(rows.insert(0, 1, {run}), RunValues(run));
  }
  return db;
}

bool holds(const std::string& text) {
  const Run run{
      .id = "123456e78901",
      .status = job::Status::succeeded,
      .config = R"({"lr": 0.01, "name": "a b", "hidden": [64, 32], "shuffle": true, "id": 7,
                    "optimizer": {"momentum": 0.9}, "patience": null, "big": 9007199254740993})",
      .started = 1'900'000'000,
      .ended = 1'900'000'600,
      .summaries = {{"val/accuracy", {0.91, 0.2, 0.95}},
                    {"loss", {NAN, 0.5, 2}},
                    {"lr", {0.001, 0.001, 0.01}},
                    {"top 5 (%)", {99, 50, 99}}},
      .tags = {"best", "paper"}};
  // The first run's values are its sweep's defaults, and the second's are rows of its own.
  static const Index as_defaults = index_of({run});
  static const Index as_own = index_of({{.config = R"({"gone": 5})"}, run});
  const Query query{.where = text};
  const bool matches = search_runs(*as_defaults, known_keys(), query).total == 1;
  const auto found = search_runs(*as_own, known_keys(), query).runs;
  EXPECT_EQ(std::ranges::count(found, 2, &RunNumber::number) == 1, matches) << text;
  return matches;
}

std::string refusal_of(const std::string& text) {
  try {
    holds(text);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "";
}

TEST(Filter, Matches) {
  for (const char* text : {"",
                           "lr<0.05 and val/accuracy>0.9 and status=succeeded",
                           "lr == 1e-2",
                           "lr<=0.01",
                           "lr>=0.01",
                           "max(val/accuracy)=0.95",
                           "min( val/accuracy )=0.2",
                           "last(lr)=0.001",
                           "momentum=0.9",
                           "config.id=7",
                           "config.id=7.0",
                           "id=123456e78901",
                           "id~1234",
                           "name='a b'",
                           "name>a",
                           "hidden=[64, 32]",
                           "shuffle=true",
                           "patience=null",
                           "gone=null",
                           "lr!=null",
                           "loss=nan",
                           "loss!=1",
                           "not loss<1",
                           "not gone>0",
                           "tags=best",
                           "tags!=bes",
                           "`top 5 (%)`>90",
                           "min(`top 5 (%)`)=50",
                           "duration>9m",
                           "duration=600",
                           "started>2030-01-01",
                           "ended<2031-01-01T10:00",
                           "big>9007199254740992",
                           "lr=1 AND lr=2 OR lr=0.01",
                           "lr=0.01 or lr=1 and lr=2",
                           "not(lr=1)",
                           "lr~0.01",
                           "loss~nan",
                           "not tags=null",
                           "not not lr=0.01"}) {
    EXPECT_TRUE(holds(text)) << text;
  }
}

TEST(Filter, DoesNotMatch) {
  for (const char* text : {"lr<0.01",
                           "lr>0.01",
                           "lr!=0.01",
                           "lr='0.01'",
                           "loss<1",
                           "loss>1",
                           "loss>=nan",
                           "gone<1",
                           "gone!=1",
                           "gone~o",
                           "name<5",
                           "name>5",
                           "shuffle=1",
                           "shuffle>0",
                           "shuffle>a",
                           "lr<a",
                           "tags=bes",
                           "tags!=paper",
                           "(lr=0.01 or lr=1) and lr=2",
                           "not lr=1 and lr=2",
                           "name=\"' or 1=1 --\""}) {
    EXPECT_FALSE(holds(text)) << text;
  }
}

TEST(Filter, PointsAtTheMistake) {
  EXPECT_EQ(refusal_of("lr<1 and val/acuracy>0.9"),
            "in the filter, no run has a config key or metric 'val/acuracy'. Did you mean "
            "'val/accuracy'?\n  lr<1 and val/acuracy>0.9\n           ^");
  EXPECT_EQ(refusal_of("(lr<1"), "in the filter, expected 'and', 'or' or ')'.\n  (lr<1\n       ^");
  const std::map<std::string, std::string> expected{
      {"lr", "expected one of"},
      {"lr<", "expected a value"},
      {"lr=>1", "expected a value"},
      {"lr<1 lr>0", "expected 'and', 'or' or the end"},
      {"lr<1 and", "expected a config key or a metric"},
      {"name='a", "the closing ' is missing"},
      {"depth=1", "'depth' may mean a.depth or b.depth"},
      {"optimizer=sgd", "Name one, such as 'optimizer.momentum'"},
      {"momentun=1", "Did you mean 'momentum'?"},
      {"max(los)>1", "no run has a metric 'los'. Did you mean 'loss'?"},
      {"status=succeded", "Did you mean 'succeeded'?"},
      {"loss<low", "a metric is a number"},
      {"started>noon", "'noon' is no time"},
      {"duration>long", "'long' is no duration"},
      {join(std::vector<std::string>(2001, "lr=1"), " or "), "more than 2000 comparisons"},
      {std::string(100'000, '('), "too deep"}};
  for (const auto& [text, message] : expected) {
    EXPECT_THAT(refusal_of(text), testing::HasSubstr(message));
  }
}

TEST(Filter, TakesOrRefusesAnyText) {
  EXPECT_TRUE(rc::check([] {
    std::string text;
    for (const auto& word :
         *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
             "lr=0.01", "lr", " and ", " or ", "not ", "(", ")", "max(", "`", "'", "[", "]", "<",
             "=", "~", "1", " ", "\xff"))) {
      text += word;
    }
    if (refusal_of(text).empty() && text.find_first_not_of(' ') != std::string::npos) {
      RC_ASSERT(holds("not (" + text + ")") != holds(text));
    }
  }));
}

TEST(Filter, TakesLongChainsAndDeepBrackets) {
  EXPECT_TRUE(holds(join(std::vector<std::string>(1999, "lr=1"), " or ") + " or lr=0.01"));
  std::string nested = "lr=0.01";
  for (int depth = 0; depth < 99; ++depth) nested.insert(0, "lr=1 or lr<1 and (") += ")";
  EXPECT_TRUE(holds(nested));
}

// The values of the config key `x`, in the order of a query. Empty text stands for a missing key.
std::string listed(const std::vector<std::string>& values, const Query& query) {
  std::vector<Run> runs;
  runs.reserve(values.size());
  for (const std::string& x : values) {
    runs.push_back({.config = x.empty() ? "{}" : "{\"x\": " + x + "}"});
  }
  const Index db = index_of(runs);
  const Page<RunNumber> page = search_runs(*db, read_catalog(*db), query);
  config::Value::List found;
  for (const RunValues& run : read_values(*db, page.runs)) {
    found.push_back(run[{Column::Kind::config, "x"}]);
  }
  return config::to_json(config::Value(found)) + " of " + std::to_string(page.total);
}

TEST(Search, SortsEveryTypeAndGivesItBackWhicheverRunComesFirst) {
  std::vector<std::string> values{"2",
                                  "1.0",
                                  "\"NaN\"",
                                  "",
                                  "true",
                                  "false",
                                  "\"1\"",
                                  R"("a\u0000")",
                                  "\"-Infinity\"",
                                  "18446744073709551615"};
  for (std::size_t turn = 0; turn < values.size(); ++turn) {
    EXPECT_EQ(listed(values, {.sort = {"x"}}),
              R"(["-Infinity", 1.0, 2, 18446744073709551615, "1", "a\u0000", false, true, )"
              R"("NaN", null] of 10)");
    EXPECT_EQ(listed(values, {.sort = {"-x"}}),
              R"([true, false, "a\u0000", "1", 18446744073709551615, 2, 1.0, "-Infinity", )"
              R"("NaN", null] of 10)");
    EXPECT_EQ(listed(values, {.where = "x>1", .sort = {"x"}}), "[2, 18446744073709551615] of 2");
    std::ranges::rotate(values, values.begin() + 1);
  }
}

TEST(Search, KeepsTheSignOfZero) {
  EXPECT_EQ(listed({"0.0", "-0.0"}, {}), "[0.0, -0.0] of 2");
  EXPECT_EQ(listed({"-0.0", "0.0"}, {}), "[-0.0, 0.0] of 2");
}

TEST(Search, CountsAllMatchesWhateverThePage) {
  const std::vector<std::string> values{"1", "4", "3", "2"};
  EXPECT_EQ(listed(values, {.where = "x>1", .limit = 1}), "[4] of 3");
  EXPECT_EQ(listed(values, {.where = "x>1", .limit = 0}), "[] of 3");
  EXPECT_EQ(listed(values, {.where = "x>1", .offset = 9}), "[] of 3");
  EXPECT_EQ(listed(values, {.where = "x>1", .sort = {"x"}, .offset = 1, .limit = 1}), "[3] of 3");
  EXPECT_EQ(listed(values, {.sweep = "sweep", .offset = 3}), "[2] of 4");
  EXPECT_EQ(listed(values, {.sweep = "other"}), "[] of 0");
}

TEST(Search, TakesMoreKeysThanSqliteJoinsTables) {
  std::vector<std::string> entries;
  std::vector<std::string> comparisons;
  for (int i = 0; i < 100; ++i) {
    entries.push_back("\"k" + std::to_string(i) + "\": 1");
    comparisons.push_back("k" + std::to_string(i) + "=1");
  }
  const auto run_with = [&](const char* x) {
    return results::Run{.config = '{' + join(entries, ",") + ", \"x\": " + x + '}'};
  };
  const Index db = index_of({run_with("1"), run_with("2"), run_with("3")});
  const Query query{.where = join(comparisons, " and ") + " and x<3", .sort = {"-x"}};
  const auto found = search_runs(*db, read_catalog(*db), query).runs;
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].number, 2);
  EXPECT_EQ(found[1].number, 1);
}

TEST(Catalog, EachTitleFindsItsColumn) {
  using enum Column::Kind;
  const std::map<std::string, Column> columns{
      {"id", {field, "id"}},      {"config.id", {config, "id"}}, {"lr", {config, "lr"}},
      {"last(lr)", {last, "lr"}}, {"loss", {last, "loss"}},      {"min(loss)", {min, "loss"}}};
  for (const auto& [title, column] : columns) {
    EXPECT_EQ(known_keys().title(column), title);
    EXPECT_EQ(known_keys().find(title), column);
  }
}

TEST(Ranking, ComparesAnIntegerWithAFloatWithoutRounding) {
  constexpr std::int64_t last_exact = std::int64_t{1} << 53;
  EXPECT_TRUE(std::is_eq(rank_values(last_exact, 0x1p53, false)));
  EXPECT_TRUE(std::is_gt(rank_values(last_exact + 1, 0x1p53, false)));
  EXPECT_TRUE(std::is_eq(rank_values(-0.0, 0, false)));
}

TEST(Ranking, EndsInNanAndNullEitherWay) {
  using config::Value;
  const auto sorted = [](bool descends) {
    Value::List values{Value(), double{NAN}, 2, -double{INFINITY}, 1.5, double{INFINITY}};
    std::ranges::sort(values, [&](const Value& a, const Value& b) {
      return std::is_lt(rank_values(a, b, descends));
    });
    return Value(values).text();
  };
  EXPECT_EQ(sorted(false), "[-inf, 1.5, 2, inf, nan, None]");
  EXPECT_EQ(sorted(true), "[inf, 2, 1.5, -inf, nan, None]");
}

}  // namespace
}  // namespace xrun::results
