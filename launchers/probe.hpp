#pragma once

#include "base/process.hpp"
#include "xrun/config/value.hpp"

// What the checks of `xrun doctor` are made of. A check gives up after a short time, and leaves
// nothing behind.
namespace xrun::launchers {

// From best to worst. Only `failed` makes the command fail.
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
  Finding& report(Verdict how_bad, const std::string& line, const std::string& remedy);
  bool has_failed() const { return verdict == Verdict::failed; }
};

inline constexpr Seconds probe_patience{10};

// What another program said to a question.
struct Answer {
  std::string output;
  std::string trouble;  // one line; empty if it succeeded in time
};

Answer ask(const ProcessOptions& program, Seconds patience = probe_patience);
// Trimmed, and without the empty ones.
std::vector<std::string> lines_of(std::string_view text);

config::Value list_of(const std::vector<std::string>& texts);
// "1 rank", "2 ranks"
std::string counted(std::size_t count, std::string_view noun);
// The first few, and how many more there are.
std::string join_briefly(std::vector<std::string> items);

}  // namespace xrun::launchers
