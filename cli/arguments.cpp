#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "xrun/error.hpp"

namespace xrun::cli {

namespace {

// CLI11 splits a word in brackets, and gives "{}" and "%%" a meaning. Such a word passes through
// it behind this mark, which no argument can hold.
constexpr char verbatim_mark = '\0';

std::string marked(std::string word) {
  if (word.starts_with('[') || word == "{}" || word == "%%") word.insert(0, 1, verbatim_mark);
  return word;
}

std::string unmarked(std::string word) {
  std::erase(word, verbatim_mark);
  return word;
}

// Stops a command that flags_of() runs.
struct FlagsAreDeclared : std::exception {};

}  // namespace

struct Arguments::State {
  CLI::App app;
  std::vector<std::string> words;
  bool only_declares = false;

  std::vector<std::string> flags() const {
    std::vector<std::string> names;
    for (const auto* option : app.get_options()) {
      for (const auto& name : option->get_lnames()) names.push_back("--" + name);
      for (const auto& name : option->get_snames()) names.push_back("-" + name);
    }
    return names;
  }

  void refuse_unknown_words() const {
    const auto unknown = app.remaining();
    if (unknown.empty()) return;
    const std::string word = unmarked(unknown.front());
    throw UsageError("unexpected '" + word + "'." + did_you_mean(word, flags()) + see_help());
  }

  std::string see_help() const { return " See '" + app.get_name() + " --help'."; }
};

Arguments::Arguments(const std::string& command, const std::string& summary,
                     std::vector<std::string> words)
    : state_(std::make_unique<State>()) {
  state_->app.name(command)->description(summary);
  state_->app.allow_non_standard_option_names()->allow_extras();
  state_->words = std::move(words);
}

Arguments::~Arguments() = default;

void Arguments::flag(const std::string& names, bool& target, const std::string& help) {
  state_->app.add_flag(names, target, help);
}

void Arguments::flag(const std::string& names, std::string& target, const std::string& bare,
                     const std::string& help) {
  state_->app.add_flag(names + "{" + bare + "}", target, help);
}

void Arguments::option(const std::string& names, std::string& target, const std::string& help) {
  state_->app.add_option(names, target, help)->transform(unmarked);
}

void Arguments::option(const std::string& names, int& target, const std::string& help) {
  state_->app.add_option(names, target, help);
}

void Arguments::option(const std::string& names, std::vector<std::string>& target,
                       const std::string& help) {
  // A named option takes one word each time, so that it leaves the overrides after it alone.
  state_->app.add_option(names, target, help)
      ->transform(unmarked)
      ->allow_extra_args(!names.starts_with('-'));
}

void Arguments::option(const std::string& names,
                       const std::function<void(const std::string&)>& take,
                       const std::string& help) {
  state_->app.add_option_function(names, take, help)->transform(unmarked);
}

void Arguments::require(const std::string& name) { state_->app.get_option(name)->required(); }

void Arguments::program(std::vector<std::string>& target) {
  auto& words = state_->words;
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end()) target.assign(dashes + 1, words.end());
  words.erase(dashes, words.end());
  state_->app.usage("Usage: " + state_->app.get_name() +
                    " [OPTIONS] [OVERRIDE...] -- PROGRAM [ARG...]");
}

bool Arguments::parse() {
  if (state_->only_declares) throw FlagsAreDeclared();
  try {
    std::ranges::transform(state_->words, state_->words.begin(), marked);
    std::ranges::reverse(state_->words);
    state_->app.parse(state_->words);
  } catch (const CLI::CallForHelp&) {
    std::cout << state_->app.help() << std::flush;
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what() + ("." + state_->see_help()));
  }
  state_->refuse_unknown_words();
  return true;
}

std::vector<std::string> Arguments::flags_of(int (*command)(Arguments&)) {
  Arguments arguments("", "", {});
  arguments.state_->only_declares = true;
  try {
    command(arguments);
  } catch (const FlagsAreDeclared&) {
    return arguments.state_->flags();
  }
  return {};
}

}  // namespace xrun::cli
