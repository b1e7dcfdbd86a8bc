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
  // Most of the text is the `xrun` node and the parts of the `hydra` node, which rarely differ from
  // those of the job before. Each is kept with its YAML.
  std::pair<Value, std::string> xrun_part_;
  std::map<std::string, std::pair<Value, std::string>> hydra_parts_;
};

// `source` names the text in errors.
Composition read_composition(const std::string& text, const std::string& source);

}  // namespace xrun::config
