#include <rapidcheck.h>

#include <bit>

#include "base/text.hpp"
#include "config/merge.hpp"
#include "tests/config/support.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::config {
namespace {

int below(int bound) { return *rc::gen::resize(100, rc::gen::inRange(0, bound)); }

// Made of what YAML and the two grammars give a meaning to, and of bytes that are not UTF-8.
std::string awkward_text() {
  static const auto pieces = split(
      "-~?~:~,~[~]~{~}~#~&~*~!~|~>~'~\"~%~@~=~<~.~ "
      "~\t~\n~\r~\\~_~+~e~0~7~a~$~${~(~no~null~inf~0x~é~\xFF~\xC2\x85",
      '~');
  std::string text;
  for (int count = below(5); count > 0; --count) text += *rc::gen::elementOf(pieces);
  return text;
}

Value any_scalar() {
  switch (below(7)) {
    case 0:
      return {};
    case 1:
      return below(2) == 0;
    case 2:
      return *rc::gen::arbitrary<std::int64_t>();
    case 3:
      return std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()));
    case 4:
      return Value::integer(std::string(30, '7'));
    default:
      return awkward_text();
  }
}

Value any_tree(int depth, bool awkward_keys) {
  const int shape = depth == 0 ? 0 : below(3);
  if (shape == 0) return any_scalar();
  Value tree = shape == 1 ? Value(Value::List{}) : Value(Value::Map{});
  for (int count = below(4); count > 0; --count) {
    Value member = any_tree(depth - 1, awkward_keys);
    if (tree.is_list()) {
      tree.edit_list().push_back(member);
    } else {
      tree.put(below(2) == 0 ? Value(below(9)) : awkward_keys ? awkward_text() : "k", member);
    }
  }
  return tree;
}

// Few keys, so that two such maps overlap. The keys m and n hold maps, and the others numbers.
Value any_layer(int depth) {
  Value map{Value::Map{}};
  for (int count = below(5); count > 0; --count) {
    const std::string key(1, "abmn"[below(depth > 0 ? 4 : 2)]);
    map.put(key, below(5) == 0 ? "???" : key < "m" ? below(99) : any_layer(depth - 1));
  }
  return map;
}

Value merged(Value target, const Value& source) {
  merge_into(target, source);
  return target;
}

// Checks the rules of merging at every key.
void check_merged(const Value& result, const Value& low, const Value& high) {
  std::vector<std::string> keys = low.keys();
  for (const std::string& key : high.keys()) {
    if (!low.child(key)) keys.push_back(key);
  }
  RC_ASSERT(result.keys() == keys);
  for (const std::string& key : keys) {
    const Value* old = low.child(key);
    const Value* given = high.child(key);
    if (old && given && old->is_map() && given->is_map()) {
      check_merged(result.at(key), *old, *given);
    } else {
      RC_ASSERT(result.at(key) == (!given || (old && given->is_missing()) ? *old : *given));
    }
  }
}

// Each generated case is small, so a check goes through several.
template <class Property>
bool holds_always(Property property) {
  return rc::check([&] {
    for (int i = 0; i < 5; ++i) property();
  });
}

}  // namespace

TEST(Property, YamlReadsBackWhatItWrote) {
  EXPECT_TRUE(holds_always([] {
    const Value tree = any_tree(3, true);
    RC_ASSERT(yaml(to_yaml(tree)) == tree);
  }));
}

TEST(Property, AnOverrideParsesBackToItsValue) {
  EXPECT_TRUE(holds_always([] {
    const Value tree = any_tree(3, false);
    if (contains(tree.repr(), "${")) return;  // it may be malformed, which an override refuses
    RC_ASSERT(parse_override("k=" + Element::of(tree).text).element.value == tree);
  }));
}

TEST(Property, EscapedTextThawsToItself) {
  EXPECT_TRUE(holds_always([] {
    const std::string text = awkward_text() + awkward_text();
    RC_ASSERT(thaw_text(escape_interpolations(text), {}) == text);
  }));
}

TEST(Property, MergingKeepsOrderAndLetsTheLaterValueWin) {
  EXPECT_TRUE(holds_always([] {
    const Value low = any_layer(2);
    const Value high = any_layer(2);
    const std::string before = low.repr() + high.repr();
    check_merged(merged(low, high), low, high);
    RC_ASSERT(low.repr() + high.repr() == before);
  }));
}

TEST(Property, MergingIsAssociativeAndIdempotent) {
  EXPECT_TRUE(holds_always([] {
    const Value a = any_layer(2);
    const Value b = any_layer(2);
    const Value c = any_layer(2);
    RC_ASSERT(merged(merged(a, b), c) == merged(a, merged(b, c)));
    RC_ASSERT(merged(merged(a, b), b) == merged(a, b));
  }));
}

}  // namespace xrun::config
