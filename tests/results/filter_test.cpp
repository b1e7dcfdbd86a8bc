#include "results/filter.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

#include "results/run_values.hpp"
#include "xrun/error.hpp"

namespace xrun::results {
namespace {

Catalog known_keys() {
  return {{"a.depth", "b.depth", "big", "gone", "hidden", "id", "lr", "name", "optimizer.momentum",
           "patience", "shuffle"},
          {"loss", "lr", "top 5 (%)", "val/accuracy"}};
}

bool holds(const std::string& text) {
  const RunValues values(
      {.id = "123456e78901",
       .status = job::Status::succeeded,
       .config = R"({"lr": 0.01, "name": "a b", "hidden": [64, 32], "shuffle": true, "id": 7,
                     "optimizer": {"momentum": 0.9}, "patience": null, "big": 9007199254740993})",
       .started = 1'900'000'000,
       .ended = 1'900'000'600,
       .summaries = {{"val/accuracy", {0.91, 0.2, 0.95}},
                     {"loss", {NAN, 0.5, 2}},
                     {"lr", {0.001, 0.001, 0.01}},
                     {"top 5 (%)", {99, 50, 99}}},
       .tags = {"best", "paper"}});
  const Catalog catalog = known_keys();
  const Filter filter(text, catalog);
  std::vector<ColumnValues> columns;
  for (const Column& column : filter.columns()) columns.emplace_back(values.stored(column).bytes());
  return filter.apply(columns, 1)[0];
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
                           "not not lr=0.01"}) {
    EXPECT_TRUE(holds(text)) << text;
  }
}

TEST(Filter, DoesNotMatch) {
  for (const char* text :
       {"lr<0.01", "lr>0.01", "lr!=0.01", "lr='0.01'", "loss<1", "loss>1", "loss>=nan", "gone<1",
        "gone!=1", "gone~o", "name<5", "name>5", "shuffle=1", "tags=bes", "tags!=paper",
        "(lr=0.01 or lr=1) and lr=2", "not lr=1 and lr=2", "name=\"' or 1=1 --\""}) {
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

TEST(ColumnValues, GivesBackEachJobsValueHoweverLongItsStretch) {
  using config::Value;
  EXPECT_TRUE(rc::check([] {
    Value::List values;
    for (int stretches = *rc::gen::inRange(0, 6); stretches-- > 0;) {
      const Value::List kinds{Value(),
                              true,
                              0,
                              0.5,
                              double{NAN},
                              "",
                              std::string(1, '\0'),
                              Value::integer("123456789012345678901234567890")};
      values.insert(values.end(), *rc::gen::element(1, 2, 255, 256, 600),
                    kinds[*rc::gen::elementOf(std::vector{0, 1, 2, 3, 4, 5, 6, 7})]);
    }
    std::vector<std::string> encoded;
    std::ranges::transform(values, std::back_inserter(encoded), StoredValue::encode);
    const std::string bytes = ColumnValues::encode(encoded);
    ColumnValues column(bytes);
    RC_ASSERT(column.size() == values.size());
    for (std::size_t i = 0; i < values.size(); ++i) RC_ASSERT(column.at(i).decode() == values[i]);
    RC_ASSERT(column.at(values.size()).is_null());
  }));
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
