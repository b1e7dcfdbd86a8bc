#include "launchers/probe.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers {

Finding& Finding::report(Verdict severity, const std::string& line, const std::string& remedy) {
  verdict = std::max(verdict, severity);
  if (!line.empty()) lines.push_back(line);
  if (!remedy.empty()) remedies.push_back(remedy);
  return *this;
}

Answer ask(const ProcessOptions& program, Seconds timeout) {
  CommandResult result;
  try {
    result = run_command(program, timeout);
  } catch (const Error& error) {
    return {.error = error.what()};
  }
  const std::string name = Path(program.argv.front()).filename();
  if (result.timed_out)
    return {result.output, fmt::format("{} gave no answer within {} s", name, timeout.count())};
  if (result.status.succeeded()) return {result.output};
  // The last line of errors usually has the cause. If there is none, the first line of output has.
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

config::Value list_of(const std::vector<std::string>& texts) {
  return config::Value(config::Value::List(texts.begin(), texts.end()));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join_briefly(std::vector<std::string> items) {
  constexpr std::size_t most = 8;
  const std::size_t all = items.size();
  items.resize(std::min(all, most));
  return join(items, ", ") + (all > most ? fmt::format(" and {} more", all - most) : "");
}

}  // namespace xrun::launchers
