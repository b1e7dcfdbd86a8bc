#pragma once

#include <map>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"

// Which environment variables are secrets, and where a tree reads them.
namespace xrun::config {

// The names in `xrun.secrets`. `root` is a config that holds its `xrun` node.
std::vector<std::string> listed_secrets(const Value& root);
// A variable is a secret by its name, by the form of its present value, or because it is listed.
bool is_secret(const std::string& variable, const std::vector<std::string>& listed = {});

// The variables that `oc.env` names outright in a tree, and whether each has a default wherever it
// is read. In a frozen tree they are all secrets.
std::map<std::string, bool> variables_read(const Value& tree);

}  // namespace xrun::config
