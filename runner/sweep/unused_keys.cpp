#include "runner/sweep/unused_keys.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "job/code/manifest.hpp"
#include "xrun/config/composer.hpp"

namespace xrun::runner {
namespace {

bool reads_config_file(const job::JobSpec& spec) {
  std::string text = join(spec.recipe.command, " ");
  for (const auto& [file, version] : spec.code.named) {
    if (job::kind_of(file) == job::FileKind::code && ::access(file.c_str(), R_OK) == 0)
      text += read_file(file, 0, 1 << 20).value_or("");
  }
  return contains(text, "XRUN_CONFIG") || contains(text, "${xrun:config}") ||
         contains(text, "${xrun:flags}");
}

// A search has only its first trial yet, so its command is searched for the key instead.
bool changes_the_start(const std::vector<launchers::Job>& jobs, std::size_t place,
                       const std::string& key) {
  const job::JobSpec& first = *jobs.front();
  const auto others = [place](std::vector<std::string> swept) {
    if (place < swept.size()) swept[place].clear();
    return swept;
  };
  const auto start_of = [](const job::JobSpec& spec) {
    std::string start = join(spec.command, " ") + spec.resources.workdir;
    for (const auto& [name, value] : spec.resources.env) start += value;
    return std::pair(replace_all(start, spec.dir, ""), spec.resources.world_size());
  };
  const auto neighbour = std::ranges::find_if(jobs, [&](const launchers::Job& job) {
    return job->swept != first.swept && others(job->swept) == others(first.swept);
  });
  if (neighbour != jobs.end()) return start_of(**neighbour) != start_of(first);
  return contains(join(first.recipe.command, " "), "${" + key) ||
         contains(first.recipe.composition, "${" + key);
}

}  // namespace

void tell_of_unused_keys(const std::vector<launchers::Job>& jobs) {
  const job::JobSpec& first = *jobs.front();
  if (first.recipe.kind != job::ProgramKind::command || first.swept.empty() ||
      reads_config_file(first))
    return;
  for (std::size_t place = 0; place < first.swept.size(); ++place) {
    const std::string key = config::parse_override(first.swept[place]).key;
    const bool is_xruns = key.starts_with("xrun") || key.starts_with("launcher");
    if (is_xruns || changes_the_start(jobs, place, key)) continue;
    tell(fmt::format(
        "the swept key '{0}' reaches no argument. Unless the program reads $XRUN_CONFIG, "
        "add --{0} '${{{0}}}' or '${{xrun:flags}}' to the command. For a Hydra script, add --hydra",
        key));
  }
}

}  // namespace xrun::runner
