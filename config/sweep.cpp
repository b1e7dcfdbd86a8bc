// The sweep functions of the override grammar, and the grid of jobs that sweeps stand for.

#include "xrun/config/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <ranges>

#include "base/text.hpp"
#include "config/arithmetic.hpp"
#include "config/interpolation.hpp"
#include "config/limits.hpp"
#include "config/scalars.hpp"
#include "config/sweep_functions.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

// The order is random, and differs from call to call.
void shuffle_elements(std::vector<Element>& elements) {
  std::ranges::shuffle(elements, std::mt19937_64(std::random_device()()));
}

Term single(const Value& value) { return {Element::of(value)}; }
Term swept(Space space) { return {{}, std::move(space)}; }

bool is_kind(const Term& term, Space::Kind kind) { return term.sweep && term.sweep->kind == kind; }

const Value& plain_value(const Term& term) {
  if (term.sweep) throw UsageError("a sweep cannot stand here. Put it outermost.");
  return term.element.value;
}

std::optional<Term> take_named(FunctionCall& call, std::string_view name) {
  const auto found = std::ranges::find(call.named, name, &std::pair<std::string, Term>::first);
  if (found == call.named.end()) return std::nullopt;
  Term term = std::move(found->second);
  call.named.erase(found);
  return term;
}

// Takes the next parameter, by position or by name.
std::optional<Term> take_parameter(FunctionCall& call, std::string_view name) {
  if (call.positional.empty()) return take_named(call, name);
  Term term = std::move(call.positional.front());
  call.positional.erase(call.positional.begin());
  return term;
}

// Takes the value or sweep that a function works on. Several values make a sweep.
Term take_subject(FunctionCall& call, std::initializer_list<std::string_view> names) {
  std::vector<Term> terms = std::exchange(call.positional, {});
  if (terms.size() > 1) return bare_choice(std::move(terms));
  if (terms.size() == 1) return std::move(terms.front());
  for (const std::string_view name : names) {
    if (auto term = take_named(call, name)) return std::move(*term);
  }
  throw UsageError("it needs a value.");
}

std::optional<Value> take_number(FunctionCall& call, std::string_view name) {
  const auto term = take_parameter(call, name);
  if (!term) return std::nullopt;
  const Value& value = plain_value(*term);
  if (!value.is_number() || !std::isfinite(value.as_double())) {
    throw UsageError(fmt::format("'{}' must be a finite number, not {}.", name, value.describe()));
  }
  return value;
}

Value cast_value(const std::string& type, const Value& value) {
  if (value.is_container()) {
    return map_members(value, [&](const Value& member) { return cast_value(type, member); });
  }
  if (type == "int") return to_integer(value);
  if (type == "float") return to_real(value);
  if (type == "str" && !value.is_null()) return value.is_bool() ? value.describe() : value.text();
  if (type == "bool" && !value.is_string()) return is_truthy(value);
  const std::string word = lower_case(value.text());
  if (word == "true" || word == "false") return word == "true";
  throw UsageError(fmt::format("{} cannot be made a {}.", value.describe(), type));
}

Term cast_function(FunctionCall& call) {
  Term term = take_subject(call, {"value"});
  if (!term.sweep) return single(cast_value(call.name, term.element.value));
  Space& space = *term.sweep;
  if (space.kind == Space::Kind::choice) {
    for (Element& choice : space.choices) choice = Element::of(cast_value(call.name, choice.value));
  } else if (!space.start.is_null() && (call.name == "int" || call.name == "float")) {
    for (Value* bound : {&space.start, &space.stop, &space.step}) {
      if (!bound->is_null()) *bound = cast_value(call.name, *bound);
    }
  } else {
    throw UsageError("it cannot cast this kind of sweep.");
  }
  return term;
}

Term choice_function(FunctionCall& call) {
  if (call.positional.empty()) throw UsageError("it needs at least one value.");
  std::vector<Term> terms = std::exchange(call.positional, {});
  const bool wraps = terms.size() == 1 && terms[0].sweep && terms[0].sweep->bare;
  Term term = wraps ? std::move(terms[0]) : bare_choice(std::move(terms));
  term.sweep->bare = false;
  return term;
}

Term range_function(FunctionCall& call) {
  const auto start = take_number(call, "start");
  const auto stop = take_number(call, "stop");
  const auto step = take_number(call, "step");
  if (!start) throw UsageError("write range(STOP) or range(START,STOP,STEP).");
  return swept({.kind = Space::Kind::range,
                .start = stop ? *start : Value(0),
                .stop = stop.value_or(*start),
                .step = step.value_or(1)});
}

Term interval_function(FunctionCall& call) {
  const auto start = take_number(call, "start");
  const auto end = take_number(call, "end");
  if (!start || !end) throw UsageError("write interval(START,END).");
  return swept({.kind = Space::Kind::interval, .start = to_real(*start), .stop = to_real(*end)});
}

Term tag_function(FunctionCall& call) {
  std::vector<Term> terms = std::exchange(call.positional, {});
  if (auto named = take_named(call, "sweep")) terms.push_back(std::move(*named));
  if (terms.empty() || !terms.back().sweep) throw UsageError("its last argument must be a sweep.");
  Term term = std::move(terms.back());
  terms.pop_back();
  term.sweep->tags.clear();
  for (const Term& tag : terms) term.sweep->tags.push_back(plain_value(tag).as_string());
  return term;
}

// Calls `reorder` on the elements of a list, a choice or a range.
template <class Reorder>
Term reordered(Term term, Reorder reorder) {
  if (term.sweep) {
    Space& space = *term.sweep;
    space.choices = enumerate(space);
    space.kind = Space::Kind::choice;
    reorder(space.choices);
    return term;
  }
  if (!term.element.value.is_list()) return term;
  std::vector<Element> elements;
  for (const Value& item : term.element.value.as_list()) elements.push_back({item});
  reorder(elements);
  Value::List items;
  for (Element& element : elements) items.push_back(std::move(element.value));
  return single(Value(std::move(items)));
}

Term sort_function(FunctionCall& call) {
  const auto reverse = take_named(call, "reverse");
  const bool descending = reverse && plain_value(*reverse).as_bool();
  return reordered(take_subject(call, {"list", "sweep"}), [&](std::vector<Element>& elements) {
    std::ranges::stable_sort(elements, [&](const Element& a, const Element& b) {
      const auto order = compare_values(a.value, b.value);
      if (order == std::partial_ordering::unordered) throw UsageError("nan has no order.");
      return descending ? order > 0 : order < 0;
    });
  });
}

Term shuffle_function(FunctionCall& call) {
  Term term = take_subject(call, {"list", "sweep"});
  if (is_kind(term, Space::Kind::choice) || is_kind(term, Space::Kind::range)) {
    term.sweep->shuffled = true;
    return term;
  }
  const Value& value = term.element.value;
  if (!term.sweep && !value.is_list()) return single(Value(Value::List{value}));
  return reordered(std::move(term), shuffle_elements);
}

Term glob_function(FunctionCall& call) {
  const auto take_patterns = [&](std::string_view name) {
    std::vector<std::string> patterns;
    const auto term = take_parameter(call, name);
    const Value value = term ? plain_value(*term) : Value(Value::List{});
    for (const Value& pattern : value.is_list() ? value.as_list() : Value::List{value}) {
      patterns.push_back(pattern.as_string());
    }
    return patterns;
  };
  if (call.positional.empty() && call.named.empty())
    throw UsageError("write glob(*) for every option.");
  return swept({.kind = Space::Kind::glob,
                .include = take_patterns("include"),
                .exclude = take_patterns("exclude")});
}

// Hydra prints a multirun's overrides anew, which shows in `override_dirname`.
std::vector<std::string> single_overrides(const Override& override, bool multirun) {
  const std::string left = override.left_side() + '=';
  if (!override.sweep) return {multirun ? left + override.element.text : override.line};
  std::vector<Element> elements;
  try {
    elements = enumerate(*override.sweep);
  } catch (const UsageError& error) {
    override.place.fail(error.what());
  }
  if (override.sweep->shuffled) shuffle_elements(elements);
  std::vector<std::string> lines;
  lines.reserve(elements.size());
  for (const Element& element : elements) lines.push_back(left + element.text);
  return lines;
}

}  // namespace

Term call_function(FunctionCall call) {
  static const std::map<std::string, Term (*)(FunctionCall&)> functions = {
      {"bool", cast_function},   {"choice", choice_function},   {"float", cast_function},
      {"glob", glob_function},   {"int", cast_function},        {"interval", interval_function},
      {"range", range_function}, {"shuffle", shuffle_function}, {"sort", sort_function},
      {"str", cast_function},    {"tag", tag_function},
  };
  const auto function = functions.find(call.name);
  if (function == functions.end()) {
    std::vector<std::string> names = {"zip"};
    for (const auto& known : functions) names.push_back(known.first);
    throw UsageError(fmt::format("there is no such function.{} If this is text, put it in quotes.",
                                 did_you_mean(call.name, names)));
  }
  Term result = function->second(call);
  if (!call.positional.empty()) throw UsageError("it got too many arguments.");
  if (!call.named.empty()) {
    throw UsageError(
        fmt::format("the argument '{}' is unknown, or given twice.", call.named[0].first));
  }
  return result;
}

Term bare_choice(std::vector<Term> terms) {
  Space space{.bare = true};
  for (Term& term : terms) {
    plain_value(term);
    space.choices.push_back(std::move(term.element));
  }
  return swept(std::move(space));
}

std::vector<Element> enumerate(const Space& space) {
  if (space.kind == Space::Kind::choice) return space.choices;
  if (space.kind == Space::Kind::interval) {
    throw UsageError(
        "an interval is continuous, so a grid cannot list its values. Use choice() or "
        "range(), or a sweeper that samples.");
  }
  if (space.kind != Space::Kind::range) throw UsageError("it takes a list, a choice or a range.");
  if (!is_truthy(space.step)) throw UsageError("the step of a range cannot be 0.");
  const Value::List values = range_values(space.start, space.stop, space.step, max_jobs + 1);
  if (values.size() > max_jobs) {
    throw UsageError(
        fmt::format("the range has more than {} values, the most jobs that a sweep "
                    "may have. Use a larger step.",
                    max_jobs));
  }
  std::vector<Element> elements;
  elements.reserve(values.size());
  for (const Value& value : values) elements.push_back(Element::of(value));
  return elements;
}

Sweep::Sweep(const SearchSpace& space) : multirun_(space.multirun) {
  for (const Override& override : space.overrides | std::views::reverse) {
    const bool is_zip = override.sweep && override.sweep->kind == Space::Kind::zip;
    const std::vector<Override> members = is_zip ? override.sweep->paired : std::vector{override};
    const std::size_t first = axes_.size();
    for (const Override& member : members | std::views::reverse) {
      axes_.push_back({single_overrides(member, multirun_), member.sweep.has_value(), size_});
      if (axes_.back().overrides.size() == axes_[first].overrides.size()) continue;
      override.place.fail(
          fmt::format("zip() pairs values, but '{}' has {} and '{}' has {}. Give each "
                      "the same number.",
                      member.key, axes_.back().overrides.size(), members.back().key,
                      axes_[first].overrides.size()));
    }
    size_ = std::min(size_ * axes_.back().overrides.size(), max_jobs + 1);
  }
  std::ranges::reverse(axes_);
  if (size_ > max_jobs) {
    throw UsageError(
        fmt::format("the sweep has more than {} jobs. Sweep fewer values, pair keys with "
                    "zip(), or split it.",
                    max_jobs));
  }
}

std::vector<std::string> Sweep::pick(std::size_t index, bool only_swept) const {
  if (index >= size_) throw Error(fmt::format("a sweep of {} jobs has no job {}.", size_, index));
  std::vector<std::string> lines;
  for (const Axis& axis : axes_) {
    if (only_swept && !axis.is_swept) continue;
    lines.push_back(axis.overrides[index / axis.stride % axis.overrides.size()]);
  }
  return lines;
}

std::vector<std::string> Sweep::overrides(std::size_t index) const { return pick(index, false); }
std::vector<std::string> Sweep::swept(std::size_t index) const { return pick(index, true); }

}  // namespace xrun::config
