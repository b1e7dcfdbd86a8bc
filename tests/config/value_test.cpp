#include "xrun/config/value.hpp"

#include <gmock/gmock.h>

#include "tests/config/support.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::config {

TEST(Value, CopiesAreIndependent) {
  const Value original = yaml("a: {l: [1, 2]}");
  Value copy = original;
  copy.set("a.l.1", 3);
  copy.set("b.c", "new");
  copy.erase("a.l.0");
  EXPECT_EQ(copy, yaml("{a: {l: [3]}, b: {c: new}}"));
  EXPECT_EQ(original, yaml("a: {l: [1, 2]}"));
}

TEST(Value, AWrongTypeOrKeyNamesItsPlace) {
  const Value tree = yaml("model:\n  width: wide\n  big: 99999999999999999999");
  EXPECT_EQ(error_of([&] { tree.at("model.width").as_int(); }),
            "test.yaml:2:10: expected an integer, but found the string 'wide'.");
  EXPECT_EQ(error_of([&] { tree.at("model.widht"); }),
            "test.yaml:2:3: there is no key 'model.widht'. Did you mean 'width'?");
  EXPECT_THAT(error_of([&] { tree.at("model.big").as_int(); }), HasSubstr("fits in 64 bits"));
}

TEST(Value, EqualityTellsTypesAndOrderApart) {
  EXPECT_NE(Value(1), Value(1.0));
  EXPECT_NE(Value(1), Value(true));
  EXPECT_NE(yaml("{a: 1, b: 2}"), yaml("{b: 2, a: 1}"));
  EXPECT_EQ(yaml(".nan"), yaml(".NaN"));
}

TEST(Json, IsStrictUnlessAskedOtherwise) {
  const Value tree = yaml(R"({1: [1.0, .nan, -.inf], true: "\"\t"})");
  EXPECT_EQ(to_json(tree), R"({"1": [1.0, "NaN", "-Infinity"], "true": "\"\u0009"})");
  EXPECT_EQ(to_json(tree.at("1"), NonFinite::bare), "[1.0, NaN, -Infinity]");
  EXPECT_EQ(to_json("a\xFF"), R"("a�")");
}

TEST(DidYouMean, OffersOnlyWhatIsNear) {
  EXPECT_EQ(did_you_mean("optimiser", {"model", "optimizer"}), " Did you mean 'optimizer'?");
  EXPECT_EQ(did_you_mean("LR", {"lr"}), " Did you mean 'lr'?");
  EXPECT_EQ(did_you_mean("x", {"y", "epochs"}), "");
}

}  // namespace xrun::config
