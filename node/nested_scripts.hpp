#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "job/code/manifest.hpp"
#include "node/shell_script.hpp"

namespace xrun::node {

// Gives a shell the frozen copies of the scripts that it sources or starts, if they have changed.
// Only the shell knows where a word such as "$DIR/lib.sh" leads, so it makes the last choice.
class NestedScripts {
 public:
  // The copies go into `folder`.
  NestedScripts(const job::CodeManifest& manifest, job::CodeStore store, Path folder);

  // Returns a script's text with such words replaced, and its lines where they were.
  std::string redirect(const std::string& script);
  // Adds a script to texts().
  void take_text(const std::string& script) { texts_ += script + '\n'; }
  // Returns the path of a file that holds this text.
  Path copy_with(const std::string& text, const Path& name) const;

  // The texts of all the scripts that were reached.
  const std::string& texts() const { return texts_; }
  // Whether every word that may name the file leads to its copy.
  bool serves(const std::string& file) const;

 private:
  std::optional<std::string> replacement_for(const ShellWord& word);
  std::optional<Path> copy_of(const std::string& file, bool is_sourced);
  std::string text_of(const std::string& file) const;

  const job::CodeManifest& manifest_;
  job::CodeStore store_;
  Path folder_;
  std::multimap<std::string, std::string> files_;  // the code that is not Python, by its last name
  std::map<std::pair<std::string, bool>, std::optional<Path>> copies_;
  std::set<std::string> served_;
  std::set<std::string> missed_;
  std::string texts_;
};

}  // namespace xrun::node
