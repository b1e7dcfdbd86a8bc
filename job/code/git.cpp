#include "job/code/git.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::job {

Path checkout_of(const Path& folder) {
  std::error_code unreadable;
  for (Path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (exists(above / ".git", unreadable)) return above;
  }
  return {};
}

std::string Git::run(std::vector<std::string> words, std::string_view input) const {
  const std::string command = words.front();
  ProcessOptions options = options_;
  words.insert(words.begin(), {"git", "--no-optional-locks"});
  options.argv = std::move(words);
  CommandResult result = run_command(options, Seconds(120), input);
  if (result.status.succeeded()) return std::move(result.output);
  const std::string said = result.errors.substr(0, result.errors.find('\n'));
  throw Error(fmt::format("git {} {}", command,
                          result.timed_out ? "took too long"
                          : said.empty()   ? result.status.text()
                                           : "failed: " + said));
}

std::string Git::answer(std::vector<std::string> words) const {
  const std::string output = run(std::move(words));
  return output.substr(0, output.find('\n'));
}

std::vector<std::string> Git::files(std::vector<std::string> options) const {
  options.insert(options.begin(), {"ls-files", "-z"});
  std::vector<std::string> names = split(run(std::move(options)), '\0');
  names.pop_back();
  return names;
}

std::string Git::head() const {
  return answer({"rev-list", "-1", "--ignore-missing", "HEAD", "--"});
}

ScratchGit::ScratchGit(const Path& checkout) : Git(checkout) {
  options_.directory = answer({"rev-parse", "--show-toplevel"});
  const Path objects = options_.directory / answer({"rev-parse", "--git-path", "objects"});
  std::filesystem::create_directory(scratch() / "objects");
  options_.environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = objects;
  options_.environment["GIT_OBJECT_DIRECTORY"] = scratch() / "objects";
  options_.environment["GIT_INDEX_FILE"] = scratch() / "index";
}

std::string ScratchGit::load(const std::string& commit, const std::string& patch) const {
  if (commit.empty() || commit.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw Error("it was in no git commit");
  run({"read-tree", commit});
  if (!patch.empty()) run({"apply", "--cached", "--whitespace=nowarn"}, patch);
  return answer({"write-tree"});
}

}  // namespace xrun::job
