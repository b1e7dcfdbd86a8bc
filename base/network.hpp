#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

// TCP sockets, none of which blocks, and this machine's addresses. An address is numeric text, IPv4
// or IPv6.
namespace xrun {

inline constexpr const char* loopback = "127.0.0.1";

struct Endpoint {
  std::string host;
  int port = 0;  // 0 if none was given

  // "HOST", "HOST:PORT" or "[IPV6]:PORT".
  static std::optional<Endpoint> parse(std::string_view text);
  std::string text() const;
};

// Throws an Error if the name is not known.
std::vector<std::string> resolve_host(const std::string& host);

// A socket that is bound but does not listen, or none (see errno). An empty host stands for all
// addresses. Others can bind the port only with SO_REUSEADDR, and the kernel gives it to nobody.
Fd bind_socket(const Endpoint& local);
// A socket that is bound in that way and listens, or none (see errno).
Fd listen_socket(const Endpoint& local);
// The next connection that waits at a listening socket, or none (see errno).
Fd accept_connection(const Fd& listener);
// Starts to connect. The socket becomes writable when that is over; connection_error() then is
// empty or tells what went wrong. Throws an Error if it fails at once.
Fd start_connecting(const Endpoint& remote);
std::string connection_error(const Fd& socket);
// Tries each address of the host again and again, since its program may not listen yet and its name
// may not be known yet. After `patience` it throws an Error that gives only the last reason.
Fd connect_patiently(const Endpoint& remote, Seconds patience);

// poll(2): whether any of the sockets became ready in time.
bool wait_until_ready(std::span<pollfd> sockets, Seconds patience);
bool wait_until_ready(const Fd& socket, short event, Seconds patience);

// The host is empty unless it is an internet socket.
Endpoint local_endpoint(const Fd& socket);
bool is_loopback(const std::string& address);

struct Interface {
  std::string name;
  std::string address;
};

// The interface with this name, or the one in this subnet ("10.0.0.0/24"). If there is none, throws
// an Error that lists what there is.
Interface find_interface(const std::string& network);
// The interface that packets to this address leave by.
std::optional<Interface> route_to(const std::string& address);

}  // namespace xrun
