#include "cli/views/code_diff.hpp"

#include <optional>

#include "base/host.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {
namespace {

// Runs git in a checkout without changing it: the index and new objects go to a scratch folder.
// Any failure is an Error.
class ReadOnlyCheckout {
 public:
  explicit ReadOnlyCheckout(const Path& folder) : options_{.directory = folder} {
    options_.directory = answer({"rev-parse", "--show-toplevel"});
    const Path objects = options_.directory / answer({"rev-parse", "--git-path", "objects"});
    std::filesystem::create_directory(scratch_.path() / "objects");
    options_.environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = objects;
    options_.environment["GIT_OBJECT_DIRECTORY"] = scratch_.path() / "objects";
    options_.environment["GIT_INDEX_FILE"] = scratch_.path() / "index";
  }

  std::string diff(const CodeVersion& a, const CodeVersion& b) {
    return git({"diff", "--no-color", "--no-ext-diff", tree_of(a), tree_of(b)});
  }

 private:
  std::string tree_of(const CodeVersion& version) {
    const std::string& commit = version.code.commit;
    if (commit.empty() || commit.find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw Error("no commit");
    }
    git({"read-tree", commit});
    if (!version.patch.empty()) git({"apply", "--cached", "--whitespace=nowarn"}, version.patch);
    return answer({"write-tree"});
  }

  std::string git(std::vector<std::string> words, std::string_view input = {}) {
    words.insert(words.begin(), "git");
    options_.argv = std::move(words);
    const auto result = run_command(options_, Seconds(60), input);
    if (!result.status.succeeded()) throw Error(result.errors);
    return result.output;
  }

  std::string answer(std::vector<std::string> words) {
    const std::string output = git(std::move(words));
    return output.substr(0, output.find('\n'));
  }

  ScratchDir scratch_;
  ProcessOptions options_;
};

std::optional<std::string> patch_between(const CodeVersion& a, const CodeVersion& b) {
  for (const Path& folder : {b.folder, a.folder, Path(".")}) {
    try {
      return ReadOnlyCheckout(folder).diff(a, b);
    } catch (const Error&) {
      continue;  // another checkout may have the commits
    }
  }
  return std::nullopt;
}

std::string render_patch(const std::string& patch, const Screen& screen) {
  std::string text;
  for (const std::string& line : split(patch, '\n')) {
    if (line.empty() || line.starts_with("index ")) continue;
    Colour colour = line[0] == '+' ? Colour::green : line[0] == '-' ? Colour::red : Colour::plain;
    if (line.starts_with("diff ") || line.starts_with("+++ ") || line.starts_with("--- "))
      colour = Colour::bold;
    if (line.starts_with("@@")) colour = Colour::cyan;
    text += screen.paint(printable(replace_all(line, "\t", "    ")), colour) + '\n';
  }
  return text;
}

}  // namespace

CodeVersion CodeVersion::of(const job::JobSpec& spec, const job::SweepDir& sweep) {
  return {spec.code, read_file(sweep.code_diff()).value_or(""), spec.recipe.cwd};
}

std::string render_code_diff(const CodeVersion& a, const CodeVersion& b, const Screen& screen) {
  constexpr const char* same = "the code is the same\n";
  if (a.code.commit == b.code.commit && a.patch == b.patch) {
    return a.code.commit.empty() ? "the code cannot be compared: it was in no git commit\n" : same;
  }
  if (const auto patch = patch_between(a, b)) {
    return patch->empty() ? same : render_patch(*patch, screen);
  }
  std::string text = "the code differs, but git cannot rebuild both versions here\n";
  for (const CodeVersion* version : {&a, &b}) {
    if (version->patch.empty() || a.patch == b.patch) continue;
    const std::string title =
        version == &a ? "uncommitted in the first" : "uncommitted in the second";
    text += '\n' + screen.paint(title, Colour::bold) + '\n' + render_patch(version->patch, screen);
  }
  return text;
}

}  // namespace xrun::cli
