#include "runner/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "config/error.hpp"

namespace xrun::runner {

struct Arguments::State {
  CLI::App app;
  std::vector<std::string> words;

  void refuse_unknown_words() const {
    const auto unknown = app.remaining();
    if (unknown.empty()) return;
    std::vector<std::string> known;
    for (const auto* option : app.get_options()) {
      for (const auto& name : option->get_lnames()) known.push_back("--" + name);
    }
    throw UsageError("unexpected '" + unknown.front() + "'." +
                     did_you_mean(unknown.front(), known) + see_help());
  }

  std::string see_help() const { return " See '" + app.get_name() + " --help'."; }
};

Arguments::Arguments(const std::string& command, const std::string& summary,
                     std::vector<std::string> words)
    : state_(std::make_unique<State>()) {
  state_->app.name("xrun " + command)->description(summary);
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
  state_->app.add_option(names, target, help);
}

void Arguments::option(const std::string& names, int& target, const std::string& help) {
  state_->app.add_option(names, target, help);
}

void Arguments::option(const std::string& names, std::vector<std::string>& target,
                       const std::string& help) {
  // A named option takes one word each time, so that it leaves the overrides after it alone.
  state_->app.add_option(names, target, help)->allow_extra_args(!names.starts_with('-'));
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
  try {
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

}  // namespace xrun::runner
