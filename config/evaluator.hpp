#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/interpolation.hpp"
#include "config/limits.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

class Node;

// What an interpolation gives. An expression that is no constant waits for the worker.
struct Outcome {
  Expression expression;
  Node* container = nullptr;  // set instead for a part of the config, whose members are unresolved
};

// A value in its place in a tree, which relative interpolations need.
class Node {
 public:
  explicit Node(Value own, Node* above = nullptr, Value name = {})
      : value(std::move(own)), parent(above), key(std::move(name)) {}

  Node* child(std::string_view name);
  // `member` is an element of `value` itself, not a copy.
  Node& child(const Value& name, const Value& member);
  Node& root() { return parent ? parent->root() : *this; }
  std::string path() const;
  // Whether its own evaluation is under way.
  bool is_busy() const { return busy_; }

  const Value value;
  Node* const parent;
  const Value key;

 private:
  friend class Evaluator;
  std::map<const Value*, std::unique_ptr<Node>> children_;
  std::optional<Outcome> outcome_;
  std::optional<Expression> settled_;
  bool busy_ = false;
};

// What resolvers see beside the tree and the environment.
struct EvaluationContext {
  std::chrono::system_clock::time_point now = std::chrono::system_clock::now();
  Value settings;  // the tree with its `hydra` and `xrun` nodes; null until there is one
  bool defer_secrets = false;
  std::vector<std::string> secrets;     // beside those that their names give away
  const WorkerFacts* worker = nullptr;  // null before the job runs
};

// Evaluates the interpolations of one tree, each at most once.
class Evaluator {
 public:
  explicit Evaluator(Value tree, EvaluationContext context = {});

  Node& root() { return root_; }
  Node& settings() { return settings_; }
  // Makes a node for a value outside the tree. It resolves keys as a child of `parent` would.
  Node& adopt(Value value, Node& parent, Value key = {});

  Outcome resolve(Node& node);
  Outcome evaluate(const Expression& expression, Node& site);
  // Resolves the node and all of its members.
  Expression settle(Node& node);
  Expression settle(const Outcome& outcome);

  struct Selection {
    std::optional<Outcome> outcome;
    std::string why_not;  // for a key that is absent or `???`
  };
  // Looks up a key as if `site` held `${key}`.
  Selection select(std::string_view key, Node& site);

  const EvaluationContext& context() const { return context_; }
  const std::set<std::string>& notices() const { return notices_; }

 private:
  friend class ResolverCall;

  [[noreturn]] static void fail(const Node& site, std::string_view reason);
  Expression settle_members(Node& container);
  Expression join(const Expression& expression, Node& site);
  Outcome follow(const Expression& reference, Node& site);
  Outcome follow(const std::string& key, Node& site);
  Outcome call(const Expression& expression, Node& site);
  void spend(const Expression& expression, const Origin& place, int depth = 0);

  EvaluationContext context_;
  Node root_;
  Node settings_;
  std::vector<std::unique_ptr<Node>> adopted_;
  std::set<std::string> notices_;
  SizeBudget budget_;
  int depth_ = 0;
};

// "a.b[0]" gives a, b and 0.
std::vector<std::string> split_key(std::string_view key);

}  // namespace xrun::config
