// The resolvers: what `${name:arguments}` means.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/text.hpp"
#include "config/arithmetic.hpp"
#include "config/evaluator.hpp"
#include "config/secrets/variables.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// Formats a time as Python formats a datetime that has no time zone.
std::string format_time(std::chrono::system_clock::time_point time, std::string_view pattern) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(time - whole).count();
  std::string format;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view code = pattern.substr(i, pattern[i] == '%' ? 2 : 1);
    i += code.size() - 1;
    if (code != "%z" && code != "%Z") format += code == "%f" ? fmt::format("{:06}", micros) : code;
  }
  const std::time_t seconds = std::chrono::system_clock::to_time_t(whole);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::string text(256 + 16 * format.size(), '\0');
  text.resize(std::strftime(text.data(), text.size(), format.c_str(), &local));
  return text;
}

}  // namespace

// One use of a resolver, with its arguments evaluated.
class ResolverCall {
 public:
  ResolverCall(Evaluator& evaluator, Node& site, std::string name, std::vector<Outcome> arguments)
      : evaluator_(evaluator),
        site_(site),
        name_(std::move(name)),
        arguments_(std::move(arguments)) {}

  Outcome run() {
    struct Known {
      std::string_view name;
      std::size_t least;
      std::size_t most;
      Outcome (ResolverCall::*run)();
    };
    static constexpr auto all = std::to_array<Known>({
        {"oc.env", 1, 2, &ResolverCall::env},
        {"oc.select", 1, 2, &ResolverCall::select},
        {"oc.decode", 1, 1, &ResolverCall::decode},
        {"oc.create", 1, 1, &ResolverCall::create},
        {"oc.deprecated", 1, 2, &ResolverCall::deprecated},
        {"oc.dict.keys", 1, 1, &ResolverCall::dict_keys},
        {"oc.dict.values", 1, 1, &ResolverCall::dict_values},
        {"now", 1, 1, &ResolverCall::now},
        {"hydra", 1, 1, &ResolverCall::hydra},
        {"eval", 1, 1, &ResolverCall::eval},
        {"from", 1, 1, &ResolverCall::unanswered_parent},
        {"xrun", 1, 1, &ResolverCall::worker_fact},
        {"xrun.absolute", 1, 1, &ResolverCall::absolute},
        {pick_resolver, 1, 2, &ResolverCall::pick},
    });
    const auto* const known = std::ranges::find(all, name_, &Known::name);
    if (known == all.end()) {
      std::vector<std::string> names;
      names.reserve(all.size());
      for (const Known& other : all) names.emplace_back(other.name);
      fail(fmt::format(
          "there is no resolver '{}'.{} xrun cannot run one that Python registers: use "
          "${{eval:...}}, or leave it to the script with 'xrun run --hydra'.",
          name_, name_ == "env" ? " Did you mean 'oc.env'?" : did_you_mean(name_, names)));
    }
    if (arguments_.size() < known->least || arguments_.size() > known->most) {
      fail(fmt::format("'{}' takes {}, not {}. An argument that holds a comma needs quotes.", name_,
                       known->most == 1 ? "1 argument" : "1 or 2 arguments", arguments_.size()));
    }
    return (this->*known->run)();
  }

 private:
  [[noreturn]] void fail(std::string_view reason) const { Evaluator::fail(site_, reason); }
  const EvaluationContext& context() const { return evaluator_.context(); }
  static Outcome give(Value value) { return {Expression::constant(std::move(value))}; }

  bool waits(std::size_t index) const {
    return index < arguments_.size() && !arguments_[index].expression.is_constant();
  }

  const Value& value(std::size_t index) const {
    if (waits(index)) {
      fail(
          fmt::format("'{}' needs its argument now, but only the worker may know it. Use a "
                      "variable that is no secret.",
                      name_));
    }
    const Outcome& argument = arguments_[index];
    return argument.container ? argument.container->value : argument.expression.value;
  }

  const std::string& string(std::size_t index) const {
    if (!value(index).is_string()) {
      fail(fmt::format("'{}' takes a string, not {}.", name_, value(index).describe()));
    }
    return value(index).as_string();
  }

  Outcome left_to_worker() const {
    std::vector<Expression> settled;
    settled.reserve(arguments_.size());
    for (const Outcome& argument : arguments_) settled.push_back(evaluator_.settle(argument));
    return {Expression::call(name_, std::move(settled))};
  }

  // Runs a parser on an argument. On the worker that may be a secret, which no message may show.
  template <class Parse>
  auto parsed(Parse parse) const {
    try {
      return parse();
    } catch (const UsageError& error) {
      if (!context().worker) fail(error.what());
      fail(
          fmt::format("'{}' refused its argument, which is not shown since it may be a secret. "
                      "'xrun config --resolve' tells more.",
                      name_));
    }
  }

  Outcome adopted(Value container) {
    return {{}, &evaluator_.adopt(std::move(container), *site_.parent, site_.key)};
  }

  Outcome as_text(const Outcome& outcome) const {
    const Value& given = outcome.container ? outcome.container->value : outcome.expression.value;
    if (outcome.expression.is_constant()) return give(given.is_null() ? Value() : given.text());
    Expression text{Expression::Kind::text};
    text.append(outcome.expression);
    return {text};
  }

  // The entry of `hydra.job.env_set`, unless it is the one that asks, as PATH: ${oc.env:PATH}:x
  // does.
  Node* set_by_job(const std::string& variable) const {
    Node* node = &evaluator_.settings();
    for (const char* key : {"hydra", "job", "env_set", variable.c_str()}) {
      if (node) node = node->child(key);
    }
    return node && !node->is_busy() ? node : nullptr;
  }

  Outcome env() {
    if (waits(0)) return left_to_worker();
    const std::string& variable = string(0);
    if (Node* set = set_by_job(variable)) return as_text(evaluator_.resolve(*set));
    if (context().defer_secrets && is_secret(variable, context().secrets)) {
      return left_to_worker();
    }
    if (const char* text = std::getenv(variable.c_str())) return give(text);
    if (arguments_.size() == 1) {
      fail(
          fmt::format("the environment variable {0} is not set{1}. Set it, or give a default: "
                      "${{oc.env:{0},DEFAULT}}.",
                      variable, context().worker ? " on the worker" : ""));
    }
    // The worker turns a default that it settles into a string, or leaves it null.
    if (waits(1))
      return {Expression::call(name_, {Expression::constant(""), arguments_[1].expression})};
    return as_text(arguments_[1]);
  }

  Outcome select() {
    auto selection = evaluator_.select(string(0), site_);
    if (selection.outcome) return std::move(*selection.outcome);
    return arguments_.size() > 1 ? arguments_[1] : give({});
  }

  Outcome selected() {
    auto selection = evaluator_.select(string(0), site_);
    if (!selection.outcome) fail(selection.why_not);
    return std::move(*selection.outcome);
  }

  Outcome decode() {
    if (waits(0)) return left_to_worker();
    if (value(0).is_null()) return give({});
    const std::string& text = string(0);
    return parsed([&] { return evaluator_.evaluate(parse_resolver_argument(text, {}), site_); });
  }

  Outcome create() {
    const auto kind = arguments_[0].expression.kind;
    if (kind == Expression::Kind::list || kind == Expression::Kind::map) return arguments_[0];
    if (waits(0)) return left_to_worker();
    const Value& created = value(0);
    if (created.is_null()) return give({});
    if (created.is_string()) {
      Outcome outcome = adopted(parsed([&] { return parse_config(string(0), "oc.create"); }));
      if (context().worker) parsed([&] { return evaluator_.settle(outcome); });
      return outcome;
    }
    if (!created.is_container()) {
      fail(
          fmt::format("'oc.create' takes a list, a map or YAML text, not {}.", created.describe()));
    }
    return adopted(created);
  }

  Outcome deprecated() {
    Outcome target = selected();
    const std::string message =
        arguments_.size() > 1 ? string(1) : "'$OLD_KEY' is deprecated. Use '$NEW_KEY'.";
    evaluator_.notices_.insert(
        replace_all(replace_all(message, "$OLD_KEY", site_.path()), "$NEW_KEY", string(0)));
    return target;
  }

  const Value::Map& selected_map() {
    const Node* container = selected().container;
    if (!container || !container->value.is_map()) fail(fmt::format("'{}' is no map.", string(0)));
    return container->value.as_map();
  }

  Outcome dict_keys() {
    Value::List keys;
    for (const auto& entry : selected_map()) keys.push_back(entry.first);
    return adopted(Value(std::move(keys)));
  }

  Outcome dict_values() {
    const std::string& key = string(0);
    Value::List references;
    for (const auto& entry : selected_map()) {
      // The list lies one level below the calling key, so a relative key needs one more dot.
      const Value reference =
          fmt::format("${{{}{}.{}}}", key.starts_with('.') ? "." : "", key, entry.first.text());
      references.push_back(reference.with_place(site_.value.place()));
    }
    return adopted(Value(std::move(references)));
  }

  Outcome now() { return give(format_time(context().now, string(0))); }

  Outcome hydra() {
    if (context().settings.is_null())
      fail("the 'hydra' resolver works only once the config is composed.");
    Node& asker = evaluator_.adopt(site_.value, evaluator_.settings());
    return evaluator_.select(join_path("hydra", string(0), '.'), asker).outcome.value_or(give({}));
  }

  Outcome eval() {
    if (waits(0)) return left_to_worker();
    return give(parsed([&] { return evaluate_python(value(0).text()); }));
  }

  // A job that has a parent gets these answered before it is resolved.
  Outcome unanswered_parent() {
    fail("only a job that is submitted with --from RUN, or by 'xrun rerun', has a parent.");
  }

  Outcome worker_fact() {
    const std::vector<std::string> names = {"rank",       "world_size",  "node_rank",
                                            "nodes",      "master_addr", "master_port",
                                            "output_dir", "attempt",     "config"};
    const std::string& name = string(0);
    // Only xrun itself writes this one, in the place of ${from:checkpoint}.
    if (std::ranges::find(names, name) == names.end() && name != "parent_checkpoint") {
      fail(fmt::format("a worker does not know '{}'.{} It knows {}.", name,
                       did_you_mean(name, names), fmt::join(names, ", ")));
    }
    if (!context().worker) return left_to_worker();
    const auto fact = context().worker->find(name);
    if (fact == context().worker->end()) fail(fmt::format("'{}' is not known here.", name));
    return give(fact->second);
  }

  Outcome absolute() {
    if (waits(0)) return left_to_worker();
    const auto path = (std::filesystem::current_path() / value(0).text()).lexically_normal();
    return give((path.has_filename() ? path : path.parent_path()).string());
  }

  Outcome pick() {
    if (arguments_.size() == 1) return arguments_[0];
    if (waits(0) || waits(1)) return left_to_worker();
    const Value whole = evaluator_.settle(arguments_[0]).value;
    const Value* part = whole.find(join(split_key(string(1)), "."));
    if (!part) fail("the key is not in the container.");
    return give(*part);
  }

  Evaluator& evaluator_;
  Node& site_;
  std::string name_;
  std::vector<Outcome> arguments_;
};

Outcome Evaluator::call(const Expression& expression, Node& site) {
  const Expression name = evaluate(expression.parts.front(), site).expression;
  if (!name.is_constant()) fail(site, "a resolver's name cannot come from a secret.");
  std::vector<Outcome> arguments;
  for (std::size_t i = 1; i < expression.parts.size(); ++i) {
    arguments.push_back(evaluate(expression.parts[i], site));
  }
  return ResolverCall(*this, site, name.value.text(), std::move(arguments)).run();
}

}  // namespace xrun::config
