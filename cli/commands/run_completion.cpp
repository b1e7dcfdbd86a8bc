#include "cli/commands/run_completion.hpp"

#include "base/text.hpp"
#include "results/database.hpp"

namespace xrun::cli {

bool takes_run(std::string_view command, const std::vector<std::string>& before) {
  const std::string previous = before.empty() ? "" : before.back();
  if (previous == "--from" || previous == "--sweep") return true;
  const bool wants_value =
      previous.starts_with('-') && !is_among(previous,
                                             "-m -y -f --yes --force --json --csv --markdown "
                                             "--latex --log --watch --detach --kill --checkpoints");
  return !wants_value &&
         is_among(command,
                  "ls show logs ui diff plot metrics tag wait cancel resume rerun pull rm");
}

// This asks no scheduler, since the user waits for it.
std::set<std::string> run_candidates(const std::vector<std::string>& before,
                                     const std::string& word) {
  std::string root;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i] == "--root" && i + 1 < before.size()) root = before[i + 1];
    if (before[i].starts_with("--root=") || before[i].starts_with("xrun.root="))
      root = before[i].substr(before[i].find('=') + 1);
  }
  results::RunDatabase database(results::runs_root(root));
  database.refresh();
  const std::vector<std::string> given = database.sweep_names();
  std::set<std::string> names(given.begin(), given.end());
  names.insert("last");
  const std::string sweep = word.substr(0, word.find('/'));
  if (sweep == word || !names.contains(sweep)) return names;
  std::set<std::string> jobs{sweep + "/best"};
  for (const results::Run& run : database.runs(database.select(sweep).sweep.name()))
    jobs.insert(sweep + "/" + std::to_string(run.index));
  return jobs;
}

}  // namespace xrun::cli
