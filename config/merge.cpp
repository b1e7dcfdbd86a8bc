#include "config/merge.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"
#include "config/evaluator.hpp"
#include "config/scalars.hpp"
#include "config/secrets/variables.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// The copy shares no container with `value`, which the caller may be editing.
Value unshared_copy(const Value& value) { return map_members(value, unshared_copy); }

EvaluationContext keeping_secrets(const Value& root) {
  return {.defer_secrets = true, .secrets = listed_secrets(root)};
}

class Merger {
 public:
  // `closed` is the override that may add no key, if any.
  Merger(Value& root, std::vector<std::string> path, const Override* closed)
      : root_(root), path_(std::move(path)), closed_(closed) {}

  void merge(Value& target, const Value& source) {
    if (target.is_interpolation() && (source.is_container() || source.is_missing()))
      copy_referent(target);
    if (source.is_missing()) return;
    if (target.is_container() && source.is_container() && target.kind() != source.kind()) {
      source.place().fail(fmt::format(
          "{} cannot be merged into '{}', which is {}{}. Set it to null first.", source.describe(),
          path_.empty() ? "the top level" : join(path_, "."), target.describe(),
          target.place().source ? " (" + target.origin() + ')' : ""));
    }
    if (target.is_map() && source.is_map()) {
      merge_entries(target, source);
    } else {
      target = source;
    }
  }

 private:
  void merge_entries(Value& target, const Value& source) {
    Value::Map& entries = target.edit_map();
    const std::size_t old_size = entries.size();
    std::size_t at = 0;
    for (const auto& [key, value] : source.as_map()) {
      // Keys tend to come in the same order, so the search starts after the last match.
      std::size_t tried = 0;
      for (; tried < old_size && entries[at].first != key; ++tried) at = (at + 1) % old_size;
      path_.push_back(key.text());
      if (tried < old_size) {
        merge(entries[at].second, value);
      } else if (closed_) {
        closed_->place.fail(fmt::format("there is no key '{}'.{} To add it, write +{}",
                                        join(path_, "."), did_you_mean(key.text(), target.keys()),
                                        closed_->line));
      } else {
        entries.emplace_back(key, value);
      }
      path_.pop_back();
    }
  }

  // Merging into `${node}` starts from a copy of the node as it is now.
  void copy_referent(Value& target) {
    const Value referent = find_referent(target);
    if (!referent.is_container()) return;
    budget_.spend(referent, target.place(), static_cast<int>(path_.size()));
    target = unshared_copy(referent);
  }

  Value find_referent(const Value& target) const {
    try {
      Evaluator evaluator(root_, keeping_secrets(root_));
      Node* node = &evaluator.root();
      for (const std::string& key : path_) node = node ? node->child(key) : nullptr;
      const Node* container = node ? evaluator.resolve(*node).container : nullptr;
      return container ? container->value : target;
    } catch (const UsageError&) {
      return target;  // it may resolve once the config is whole
    }
  }

  Value& root_;
  std::vector<std::string> path_;
  const Override* closed_;
  SizeBudget budget_;
};

class OverrideApplier {
 public:
  OverrideApplier(Value& root, const Override& override, const std::vector<std::string>& groups)
      : root_(root), override_(override), groups_(groups), path_(split(override.key, '.')) {}

  void apply() {
    using enum Override::Action;
    if (override_.package) {
      fail(fmt::format("'@' needs a group, and there is no group '{}'.{}", override_.key,
                       did_you_mean(override_.key, groups_)));
    }
    if (path_.size() >= max_depth)
      fail(fmt::format("a key may have {} parts at most.", max_depth - 1));
    if (override_.action == remove) {
      erase();
      return;
    }
    if (override_.action == add && !current().is_null() && !value().is_container()) {
      fail(fmt::format(
          "'{}' already has a value. Drop the '+' to change it, or write '++' to set it "
          "either way.",
          override_.key));
    }
    assign(override_.action == set);
  }

 private:
  [[noreturn]] void fail(std::string_view message) const { override_.place.fail(message); }
  const Value& value() const { return override_.element.value; }

  // The resolved value at the key; null if there is none.
  Value current() const {
    Evaluator evaluator(root_, keeping_secrets(root_));
    Node& site =
        evaluator.adopt(Value(override_.key).with_place(override_.place), evaluator.root());
    const auto outcome = evaluator.select(override_.key, site).outcome;
    if (!outcome) return {};
    return outcome->container ? outcome->container->value : displayed_value(outcome->expression);
  }

  [[noreturn]] void fail_absent(const Value& container, std::size_t depth, bool can_add) const {
    const std::string above =
        join({path_.begin(), path_.begin() + static_cast<std::ptrdiff_t>(depth)}, ".");
    if (container.is_list()) {
      fail(
          fmt::format("'{}' is a list of {} items, counted from 0, and has no item '{}'. Give the "
                      "whole list to change its length.",
                      above, container.as_list().size(), path_[depth]));
    }
    std::vector<std::string> known = container.keys();
    if (depth == 0) known.insert(known.end(), groups_.begin(), groups_.end());
    fail(fmt::format("there is no key '{}'.{}{}", join_path(above, path_[depth], '.'),
                     did_you_mean(path_[depth], known),
                     can_add ? " To add it, write +" + abbreviate(override_.line) : ""));
  }

  void assign(bool closed) {
    Value* node = &root_;
    for (std::size_t depth = 0; depth < path_.size(); ++depth) {
      if (!node->is_container()) *node = Value(Value::Map{}).with_place(override_.place);
      Value* next = node->edit_child(path_[depth]);
      if (!next && (closed || node->is_list())) fail_absent(*node, depth, true);
      node = next ? next : &node->put(Value(path_[depth]).with_place(override_.place), {});
    }
    if (node->is_container() && value().is_container()) {
      Merger(root_, path_, closed ? &override_ : nullptr).merge(*node, value());
    } else {
      *node = value();
    }
  }

  void erase() {
    // As in Hydra, a key below an interpolation is deleted where the interpolation points.
    const auto dot = override_.key.rfind('.');
    std::string above = dot == std::string::npos ? "" : override_.key.substr(0, dot);
    if (const Value* plain = root_.find(above); !plain || plain->is_interpolation()) {
      Evaluator evaluator(root_);
      const auto outcome = evaluator.select(above, evaluator.adopt({}, evaluator.root())).outcome;
      if (outcome && outcome->container) above = outcome->container->path();
    }
    const std::string key = join_path(above, path_.back(), '.');
    if (!root_.find(key)) {
      const Value* node = &root_;
      std::size_t depth = 0;
      while (depth + 1 < path_.size() && node->child(path_[depth]))
        node = node->child(path_[depth++]);
      fail_absent(*node, depth, false);
    }
    if (!value().is_null() && !loosely_equal(value(), current())) {
      fail(fmt::format("'{0}' is {1}, not {2}. Write ~{0} to delete it whatever it is.",
                       override_.key, abbreviate(current().repr()), abbreviate(value().repr())));
    }
    root_.erase(key);
  }

  Value& root_;
  const Override& override_;
  const std::vector<std::string>& groups_;
  std::vector<std::string> path_;
};

}  // namespace

void merge_into(Value& root, const Value& content, const std::string& package) {
  Value source = content;
  if (!package.empty()) {
    const auto keys = split_key(package);
    if (keys.size() >= max_depth) content.place().fail("its package is nested too deep.");
    for (const std::string& key : keys | std::views::reverse) {
      source = Value(Value::Map{{Value(key).with_place(content.place()), source}})
                   .with_place(content.place());
    }
  }
  Merger(root, {}, nullptr).merge(root, source);
}

void apply_override(Value& root, const Override& override, const std::vector<std::string>& groups) {
  OverrideApplier(root, override, groups).apply();
}

}  // namespace xrun::config
