#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "job/code/capture.hpp"
#include "xrun/config/value.hpp"

namespace xrun::runner {

// Finds the code and the files that a sweep's jobs depend on, and adds them to one version.
class SweepCode {
 public:
  explicit SweepCode(job::CodeCapture capture) : capture_(std::move(capture)) {}

  // Fills in what the spec says of its code, whose mode is set. `config` is frozen.
  void add_job(job::JobSpec& spec, const std::vector<std::string>& command,
               const config::Value& config);
  // Whether a command that starts in `cwd` names a file or a module of the checkout.
  bool names_own_file(const std::vector<std::string>& command, const Path& cwd) const;
  // Returns text that changes with the code and with the program that a command starts.
  std::string fingerprint(const job::JobSpec& spec, const std::string& program);
  // Returns the files that are not yet safe from a power cut.
  std::vector<Path> save(const job::SweepDir& sweep, bool is_first);

  job::CodeCapture& capture() { return capture_; }
  // From now on the version is stored, and gets no new file.
  void close() { is_closed_ = true; }

 private:
  void add_python_paths(const job::JobSpec& spec, const std::string& program);
  void add_named_words(job::JobSpec& spec, const std::vector<std::string>& command);
  void add_named_values(job::JobSpec& spec, const config::Value& tree, const std::string& key);
  void add_named(job::JobSpec& spec, const std::string& word, bool is_program = false);
  void add_watched(job::JobSpec& spec, const std::string& word, bool is_output);
  std::string freeze_named(const Path& file, bool is_program);

  job::CodeCapture capture_;
  bool is_closed_ = false;
  bool sees_files_ = false;
  std::set<std::string> python_paths_;    // each PYTHONPATH with its program
  std::vector<std::string> python_path_;  // the user's own folders among those
  // The file that a path leads to, with its version. The version is empty if there is none.
  std::map<std::string, std::pair<std::string, std::string>> named_;
  std::map<std::string, std::filesystem::file_type> types_;
  std::map<std::string, std::string> program_times_;
  std::set<Path> snapshot_workdirs_;
};

}  // namespace xrun::runner
