#pragma once

#include <chrono>
#include <string>

namespace xrun::trainer {

// A listening socket, which the caller owns. If `address` is a numeric loopback address or
// "localhost", only that address is served; otherwise every interface is.
int listen_for_ranks(const std::string& address, int port);

// Returns once a connection succeeds. Throws, with the last reason, after the timeout.
void wait_for_listener(const std::string& address, int port, std::chrono::seconds timeout);

}  // namespace xrun::trainer
