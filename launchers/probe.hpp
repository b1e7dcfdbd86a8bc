#pragma once

#include "base/process.hpp"
#include "xrun/config/value.hpp"

// What the checks of `xrun doctor` are made of. A check gives up after a short time, and leaves
// nothing behind.
namespace xrun::launchers {

// These are ordered from best to worst. Only `failed` makes the command fail.
enum class Verdict { ok, absent, skipped, warning, failed };

// The result of one check.
struct Finding {
  std::string key;    // in JSON
  std::string title;  // on a terminal
  Verdict verdict = Verdict::ok;
  std::vector<std::string> lines;
  std::vector<std::string> remedies;
  config::Value facts{config::Value::Map{}};

  // Adds a line and its remedy, either of which may be empty, and keeps the worse verdict.
  Finding& report(Verdict severity, const std::string& line, const std::string& remedy);
  bool has_failed() const { return verdict == Verdict::failed; }
};

inline constexpr Seconds probe_timeout{10};

// The result of a command that ask() has run.
struct Answer {
  std::string output;
  std::string error;  // one line; empty if it succeeded in time
};

Answer ask(const ProcessOptions& program, Seconds timeout = probe_timeout);
// Returns the lines that are not empty, trimmed.
std::vector<std::string> lines_of(std::string_view text);

config::Value list_of(const std::vector<std::string>& texts);
// "1 rank", "2 ranks"
std::string counted(std::size_t count, std::string_view noun);
// Lists the first few items, and says how many more there are.
std::string join_briefly(std::vector<std::string> items);

}  // namespace xrun::launchers
