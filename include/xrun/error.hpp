#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace xrun {

// Something went wrong that the user's input did not cause. Exit status 1.
// Every message gives the place, the cause and, where there is one, a remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A bad command line or config. Exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

// " Did you mean 'x'?" for the candidate nearest to `word`, or "" if none is near.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace xrun
