#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "xrun/config/override.hpp"

namespace xrun::config {

// What a part of an override's value gives: one value, or a sweep.
struct Term {
  Element element;
  std::optional<Space> sweep;
};

struct FunctionCall {
  std::string name;
  std::vector<Term> positional;
  std::vector<std::pair<std::string, Term>> named;
};

// Runs a function of the override grammar, other than zip(). Throws a UsageError with no place.
Term call_function(FunctionCall call);
// The sweep that `a,b` stands for.
Term bare_choice(std::vector<Term> terms);

}  // namespace xrun::config
