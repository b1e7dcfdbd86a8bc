#pragma once

#include <string>

#include "xrun/config/value.hpp"

// A launch is planned and driven by a fresh process, since a driver takes signals and starts
// children. The caller sends it a request over a socket, and closes that to have the job cancelled.
namespace xrun::runner {

// A message is YAML, and ends with a zero byte. It is no error if the other side has gone; a
// received message is then null.
void send_message(int socket, std::string text);
config::Value receive_message(int socket);

}  // namespace xrun::runner
