#include "cli/doctor/question.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::cli::doctor {

Answer ask(const ProcessOptions& program, Seconds patience) {
  CommandResult result;
  try {
    result = xrun::run_command(program, patience);
  } catch (const Error& error) {
    return {.trouble = error.what()};
  }
  const std::string name = Path(program.argv.front()).filename();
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
  for (const std::string& line : split(text, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

}  // namespace xrun::cli::doctor
