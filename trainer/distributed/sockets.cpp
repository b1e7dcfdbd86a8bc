#include "trainer/distributed/sockets.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <thread>

#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// Gives a new socket to `use` for each address of the host, until it returns true. Returns that
// socket, or -1 with the last `failure`.
template <class Use>
int first_usable_socket(const std::string& host, int port, std::string& failure, Use use) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* addresses = nullptr;
  if (const int code =
          getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &addresses)) {
    failure = gai_strerror(code);
    return -1;
  }
  int result = -1;
  for (const auto* address = addresses; address != nullptr; address = address->ai_next) {
    result = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (result >= 0 && use(result, *address)) break;
    failure = std::strerror(errno);
    if (result >= 0) close(result);
    result = -1;
  }
  freeaddrinfo(addresses);
  return result;
}

bool bind_and_listen(int socket, const addrinfo& address) {
  const int yes = 1;
  const int no = 0;
  // The supervisor reserves the port with a socket that is bound but does not listen.
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (address.ai_family == AF_INET6) setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  return bind(socket, address.ai_addr, address.ai_addrlen) == 0 && listen(socket, SOMAXCONN) == 0;
}

bool connect_soon(int socket, const addrinfo& address) {
  const timeval limit{.tv_sec = 5};
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  return ::connect(socket, address.ai_addr, address.ai_addrlen) == 0;
}

}  // namespace

int listen_for_ranks(const std::string& address, int port) {
  const bool is_loopback =
      address == "localhost" || address == "::1" || address.starts_with("127.");
  std::string failure;
  int result = first_usable_socket(is_loopback ? address : "::", port, failure, bind_and_listen);
  if (result < 0 && !is_loopback) {
    result = first_usable_socket("0.0.0.0", port, failure, bind_and_listen);
  }
  if (result < 0) {
    throw Error(fmt::format("rank 0 cannot listen on {}:{}: {}", address, port, failure));
  }
  return result;
}

void wait_for_listener(const std::string& address, int port, std::chrono::seconds timeout) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::string failure;
  while (true) {
    if (const int probe = first_usable_socket(address, port, failure, connect_soon); probe >= 0) {
      close(probe);
      return;
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > timeout) {
      throw Error(fmt::format("cannot reach rank 0 at {}:{} after {} s (trainer.timeout): {}",
                              address, port, timeout.count(), failure));
    }
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 10, 5ms, 1s));
  }
}

}  // namespace xrun::trainer
