#include "config/secrets/variables.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "config/evaluator.hpp"
#include "config/secrets/names.hpp"

namespace xrun::config {
namespace {

void note_variables(const Expression& expression, std::map<std::string, bool>& variables) {
  const std::vector<Expression>& parts = expression.parts;
  if (expression.kind == Expression::Kind::call && parts.size() > 1 && parts[0].value == "oc.env" &&
      parts[1].value.is_string() && parts[1].value != "") {
    variables.try_emplace(parts[1].value.as_string(), true).first->second &= parts.size() > 2;
  }
  for (const Expression& part : parts) note_variables(part, variables);
}

}  // namespace

std::vector<std::string> listed_secrets(const Value& root) {
  std::vector<std::string> names;
  const Value* listed = root.find("xrun.secrets");
  if (!listed || listed->is_null()) return names;
  Evaluator evaluator(root);
  const Value list = evaluator.settle(*evaluator.root().child("xrun")->child("secrets")).value;
  if (!list.is_list()) {
    listed->place().fail("xrun.secrets is a list of variables' names, such as [DB_URL].");
  }
  for (const Value& name : list.as_list()) names.push_back(name.as_string());
  return names;
}

bool is_secret(const std::string& variable, const std::vector<std::string>& listed) {
  const std::string value = environment_variable(variable.c_str());
  return is_secret_variable(variable, value) || !find_secrets(value).empty() ||
         std::ranges::find(listed, variable) != listed.end();
}

std::map<std::string, bool> variables_read(const Value& tree) {
  std::map<std::string, bool> variables;
  for_each_interpolation(tree, [&](const Value& value) {
    note_variables(parse_interpolation(value.as_string(), value.place()), variables);
  });
  return variables;
}

}  // namespace xrun::config
