#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xrun/launch.hpp"

// What the processes of xrun::launch and xrun::main say to each other.
namespace xrun::runner {

// xrun starts a program that is built on the library with one of these as its first argument.
inline constexpr const char* task_word = "xrun-task";      // a rank of xrun::main
inline constexpr const char* call_word = "xrun-call";      // a rank of xrun::launch
inline constexpr const char* launch_word = "xrun-launch";  // the driver of one xrun::launch
// This one comes before a command that xrun leaves running in the background.
inline constexpr const char* background_word = "xrun-background";

// The names that xrun::init() was given. It sets them only in a process that xrun did not start.
inline std::optional<std::vector<std::string>> launchable_functions;
// Throws a UsageError unless the name is one of those known.
void check_function_name(const std::string& name, const std::vector<std::string>& known);

// Calls the function on a rank, and returns the exit status. The result goes into the rank's
// report, which every launcher carries home.
int call_function(const Function& function);

// A launch is planned and driven by a fresh process, since a driver takes signals and starts
// children. The caller sends it a request over a socket, and closes that to have the job cancelled.
// A message is YAML, and ends with a zero byte. It is no error if the other side has gone; a
// received message is then null.
void send_message(int socket, std::string text);
config::Value receive_message(int socket);

}  // namespace xrun::runner
