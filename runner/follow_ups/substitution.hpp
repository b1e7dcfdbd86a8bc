#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/interpolation.hpp"
#include "runner/programs/program.hpp"

namespace xrun::runner {

// Replaces the calls of one resolver before a job is resolved, and leaves all other interpolations.
// So a script that resolves its own config needs no such resolver.
class Substitution {
 public:
  // Gets the call's argument. It returns nothing to keep the call, or throws a UsageError.
  using Answer = std::function<std::optional<config::Expression>(const std::string&)>;

  Substitution(std::string resolver, Answer answer)
      : resolver_(std::move(resolver)), answer_(std::move(answer)) {}

  config::Expression in(config::Expression expression) const;
  config::Value in(const config::Value& tree) const;
  config::Composition in(config::Composition composition) const;
  Task in(Task task) const;
  std::vector<std::string> in_command(std::vector<std::string> words) const;
  std::vector<std::string> in_overrides(std::vector<std::string> lines) const;

 private:
  bool may_call(const std::string& text) const;

  std::string resolver_;
  Answer answer_;
};

// Puts a path in the place of the parent's checkpoint.
Substitution checkpoint_as(const std::string& path);

// Whether any of these has `${from:...}`.
bool mentions_parent(const config::Composition& composition);

}  // namespace xrun::runner
