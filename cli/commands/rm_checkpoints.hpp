#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "results/database.hpp"

// `xrun rm --checkpoints`.
namespace xrun::cli {

struct CheckpointRequest {
  Path root;
  std::map<std::string, std::set<int>> jobs;  // by sweep
  std::vector<results::Column> filtered;      // the keys that --where names
  std::string by;                             // the text of --by
  bool is_forced = false;
};

// A symbolic link is removed, and never followed.
void remove_tree(const Path& path);

// Lists the checkpoints of these jobs that would go, and those that are spared. Then it calls
// `ask` with a question, which throws unless the user agrees, and deletes them.
void remove_checkpoints(results::RunDatabase& database, const CheckpointRequest& request,
                        const std::function<void(const std::string&)>& ask);

}  // namespace xrun::cli
