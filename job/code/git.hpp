#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/host.hpp"
#include "base/process.hpp"

namespace xrun::job {

// Returns the git checkout that holds a folder, or else an empty path.
Path checkout_of(const Path& folder);

// Runs git in a checkout, and changes nothing there. A failure is an Error in git's own words.
class Git {
 public:
  explicit Git(const Path& checkout) : options_{.directory = checkout} {}

  std::string run(std::vector<std::string> words, std::string_view input = {}) const;
  // Returns the first line of the output.
  std::string answer(std::vector<std::string> words) const;
  // Returns what `git ls-files` lists, relative to the checkout.
  std::vector<std::string> files(std::vector<std::string> options) const;
  // Returns nothing if there is no commit yet.
  std::string head() const;

 protected:
  ProcessOptions options_;
};

// Rebuilds versions of the code. The index and new objects go to a scratch folder.
class ScratchGit : public Git {
 public:
  explicit ScratchGit(const Path& checkout);

  // Fills the index with a commit and the changes to it, and returns the name of that tree.
  std::string load(const std::string& commit, const std::string& patch) const;
  const Path& scratch() const { return scratch_.path(); }

 private:
  ScratchDir scratch_;
};

}  // namespace xrun::job
