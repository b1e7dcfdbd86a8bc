#pragma once

#include <map>
#include <string>
#include <utility>

#include "xrun/config/composer.hpp"

// A composition as YAML, unresolved and without its overrides. A run keeps one for `xrun rerun`.
namespace xrun::config {

class CompositionWriter {
 public:
  std::string write(const Composition& composition);

 private:
  // Most of the text is the `hydra` node, whose parts rarely differ from the job before.
  std::map<std::string, std::pair<Value, std::string>> hydra_parts_;  // each with its YAML
};

// `source` names the text in errors.
Composition read_composition(const std::string& text, const std::string& source);

}  // namespace xrun::config
