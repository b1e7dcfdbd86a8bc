#pragma once

#include <string>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/types.hpp"

// A sweep keeps its config tree, so that `xrun rerun` can choose other options of its groups.
namespace xrun::runner {

// Returns the content of a sweep's file of the tree, or nothing if there is no option to choose.
std::string freeze_tree(const config::Tree& tree, const std::vector<std::string>& overrides,
                        const Path& runs);

// Returns a tree that reads no file but credentials. Throws an Error if the text is damaged.
config::Tree frozen_tree(const std::string& text, const std::string& source);

}  // namespace xrun::runner
