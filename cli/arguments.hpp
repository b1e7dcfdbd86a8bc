#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace xrun::cli {

// The command line of one command. Declare its options, then call parse() once. This is a thin
// cover on CLI11, whose header is too slow to compile for every command.
class Arguments {
 public:
  Arguments(const std::string& command, const std::string& summary, std::vector<std::string> words);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  // `names` is a list such as "-m,--multirun". The target must outlive parse().
  void flag(const std::string& names, bool& target, const std::string& help);
  // A flag that may carry a value: `--name` gives `bare`, and `--name=x` gives x.
  void flag(const std::string& names, std::string& target, const std::string& bare,
            const std::string& help);
  // A name with no dash is positional.
  void option(const std::string& names, std::string& target, const std::string& help);
  void option(const std::string& names, int& target, const std::string& help);
  void option(const std::string& names, std::vector<std::string>& target, const std::string& help);
  // `take` gets the option's word, and may throw a UsageError.
  void option(const std::string& names, const std::function<void(const std::string&)>& take,
              const std::string& help);
  void require(const std::string& name);
  // Takes the words after `--`.
  void program(std::vector<std::string>& target);

  // Returns false after it has printed the help that --help asked for. Throws a UsageError.
  [[nodiscard]] bool parse();

  // The flags that a command declares. It is run only as far as its call of parse().
  static std::vector<std::string> flags_of(int (*command)(Arguments&));

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace xrun::cli
