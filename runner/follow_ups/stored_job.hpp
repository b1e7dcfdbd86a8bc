#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/programs/program.hpp"
#include "runner/sweep/later_code.hpp"

namespace xrun::runner {

// The config tree that some runs were composed from, and that their reruns choose options from.
class StoredTree {
 public:
  // With CodeChoice::current the options come from the same folders as they are today.
  StoredTree(const job::SweepDir& sweep, const job::JobSpec& spec, CodeChoice choice);

  // Returns what the new sweep keeps of it, as freeze_tree() does.
  const std::string& text() const { return text_; }
  const config::Tree& tree() const { return tree_; }
  // Returns false for all overrides if the run has no tree that can be read.
  bool chooses_option(const config::Override& override);
  // Returns the values of a sweep with a glob() among them as a choice.
  config::Override without_glob(const config::Override& override);

  // Returns `stored` with these options. What they do not change stays as it is stored.
  config::Composition with_options(const config::Composition& stored,
                                   const std::vector<config::Override>& options);

 private:
  config::Composition compose_without_stale_keys(std::vector<std::string> lines,
                                                 const config::Value& earlier);

  std::string text_;
  config::Tree tree_{.path = "(no tree)", .optional = true};
  std::shared_ptr<Program> program_;
  std::optional<config::Composer> then_;  // both are unset if there is no tree
  std::optional<config::Composer> now_;
  std::set<std::string> groups_;
  std::set<std::string> told_;
};

// Makes the configs of new jobs from that of a run.
class StoredJob {
 public:
  StoredJob(const job::SweepDir& sweep, const job::JobSpec& spec, StoredTree& tree);

  const Task& task() const { return task_; }
  // No override may be a sweep. Throws a UsageError.
  config::Composition compose(const std::vector<std::string>& overrides);
  // Writes out the checkpoint that the run got from its own parent, for jobs that have another. If
  // the path is empty, since it got none, compose() refuses a job that would need it.
  void pin_checkpoint(const std::string& path);

 private:
  Task task_;
  config::Composition stored_;
  StoredTree& tree_;
  bool lacks_checkpoint_ = false;
  std::map<std::vector<std::string>, config::Composition> with_options_;
};

// A repeated run gets the seeds that the script's resolvers have drawn. It draws names anew, so
// that it does not write over the old run's files.
std::string numbers_among_pins(const job::History& history);

}  // namespace xrun::runner
