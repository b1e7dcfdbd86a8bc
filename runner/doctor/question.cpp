#include "runner/doctor/question.hpp"

#include <fmt/format.h>

#include "config/text.hpp"
#include "xrun/error.hpp"

namespace xrun::runner::doctor {

Answer ask(const launchers::ProcessOptions& program, job::Seconds patience) {
  launchers::CommandResult result;
  try {
    result = launchers::run_command(program, patience);
  } catch (const Error& error) {
    return {.trouble = error.what()};
  }
  const std::string name = job::Path(program.argv.front()).filename();
  if (result.timed_out)
    return {result.output, fmt::format("{} gave no answer within {} s", name, patience.count())};
  if (result.status.succeeded()) return {result.output};
  // A program's last error is its conclusion. One that complains on its output starts with that.
  const auto errors = lines_of(result.errors);
  const auto output = lines_of(result.output);
  if (!errors.empty()) return {result.output, errors.back()};
  return {result.output, output.empty() ? name + " " + result.status.text() : output.front()};
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string& line : config::split(text, '\n')) {
    if (!config::trim(line).empty()) lines.emplace_back(config::trim(line));
  }
  return lines;
}

}  // namespace xrun::runner::doctor
