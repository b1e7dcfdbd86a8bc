#include "config/stored_composition.hpp"

#include "xrun/config/yaml.hpp"

namespace xrun::config {

std::string CompositionWriter::write(const Composition& composition) {
  std::string text = to_yaml(Value(Value::Map{{"config", composition.config}}));
  if (auto& [known, lines] = xrun_part_; lines.empty() || known != composition.xrun) {
    known = composition.xrun;
    lines = to_yaml(Value(Value::Map{{"xrun", known}}));
  }
  text += xrun_part_.second;
  text += composition.hydra.as_map().empty() ? "hydra: {}\n" : "hydra:\n";
  for (const auto& [key, value] : composition.hydra.as_map()) {
    auto& [known, lines] = hydra_parts_[key.text()];
    if (lines.empty() || known != value) {
      known = value;
      lines = to_yaml(Value(Value::Map{{"hydra", Value(Value::Map{{key, value}})}}));
      lines.erase(0, lines.find('\n') + 1);
    }
    text += lines;
  }
  return text;
}

Composition read_composition(const std::string& text, const std::string& source) {
  const Value whole = parse_yaml(text, source);
  return {whole.at("config"), whole.at("hydra"), whole.at("xrun")};
}

}  // namespace xrun::config
