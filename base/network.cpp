#include "base/network.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

AddressList look_up(const Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const std::string port = std::to_string(endpoint.port);
  if (const int error = ::getaddrinfo(endpoint.host.c_str(), port.c_str(), &hints, &list)) {
    throw Error(fmt::format("cannot look up '{}': {}", endpoint.host, ::gai_strerror(error)));
  }
  return {list, ::freeaddrinfo};
}

Endpoint to_endpoint(const sockaddr* address) {
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return {};
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  if (::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  std::string text = host.data();
  if (text.starts_with("::ffff:") && text.find('.') != std::string::npos) text.erase(0, 7);
  return {text, std::stoi(port.data())};
}

Fd open_socket(int family, int type) {
  return Fd(::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

// Tries each address of the host. Gives no socket, and the reason, if none takes the connection.
Fd connect_once(const Endpoint& remote, std::string& reason) {
  std::vector<std::string> addresses{remote.host};
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    try {
      if (i == 0) addresses = resolve_host(remote.host);
      Fd socket = start_connecting({addresses[i], remote.port});
      const bool answered = wait_until_ready(socket, POLLOUT, Seconds(5));
      reason = answered ? connection_error(socket) : "no answer";
      if (reason.empty()) return socket;
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  return {};
}

std::optional<int> whole_number(std::string_view text, int most) {
  const auto number = parse_index(text);
  if (!number || std::cmp_greater(*number, most)) return std::nullopt;
  return static_cast<int>(*number);
}

// IPv4 first, and without link-local addresses, which mean nothing to another machine.
std::vector<Interface> interfaces() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw_system_error("list the network interfaces");
  std::vector<Interface> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const std::string address = entry->ifa_addr != nullptr ? to_endpoint(entry->ifa_addr).host : "";
    if (!address.empty() && !address.starts_with("fe80"))
      found.push_back({entry->ifa_name, address});
  }
  ::freeifaddrs(list);
  std::ranges::stable_partition(
      found, [](const Interface& each) { return each.address.find(':') == std::string::npos; });
  return found;
}

bool is_in_subnet(const std::string& address, const std::string& subnet) {
  const auto slash = subnet.find('/');
  const int family = subnet.find(':') == std::string::npos ? AF_INET : AF_INET6;
  const int width = family == AF_INET ? 32 : 128;
  const auto bits =
      slash == std::string::npos ? width : whole_number(subnet.substr(slash + 1), width);
  std::array<unsigned char, 16> own{};
  std::array<unsigned char, 16> base{};
  if (!bits || ::inet_pton(family, address.c_str(), own.data()) != 1 ||
      ::inet_pton(family, subnet.substr(0, slash).c_str(), base.data()) != 1) {
    return false;
  }
  for (int bit = 0; bit < *bits; ++bit) {
    if (((own.at(bit / 8) ^ base.at(bit / 8)) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  Endpoint endpoint;
  const auto colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    endpoint.port = whole_number(text.substr(colon + 1), 65535).value_or(0);
    if (endpoint.port == 0) return {};
    text = text.substr(0, colon);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  endpoint.host = bracketed ? text.substr(1, text.size() - 2) : text;
  const char* forbidden = bracketed ? "[]/ " : "[]/ :";
  if (endpoint.host.empty() || endpoint.host.find_first_of(forbidden) != std::string::npos)
    return {};
  return endpoint;
}

std::string Endpoint::text() const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return port == 0 ? name : fmt::format("{}:{}", name, port);
}

std::vector<std::string> resolve_host(const std::string& host) {
  const AddressList list = look_up({host});
  std::vector<std::string> addresses;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(to_endpoint(entry->ai_addr).host);
  }
  return addresses;
}

Fd bind_socket(const Endpoint& local) {
  if (local.host.empty()) {
    Fd socket = bind_socket({"::", local.port});
    return socket || errno == EADDRINUSE ? std::move(socket) : bind_socket({"0.0.0.0", local.port});
  }
  const AddressList address = look_up(local);
  Fd socket = open_socket(address->ai_family, SOCK_STREAM);
  if (!socket) return socket;
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (address->ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (::bind(socket.get(), address->ai_addr, address->ai_addrlen) != 0) return Fd();
  return socket;
}

Fd listen_socket(const Endpoint& local) {
  Fd socket = bind_socket(local);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Fd();
}

Fd accept_connection(const Fd& listener) {
  return Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

Fd start_connecting(const Endpoint& remote) {
  const AddressList address = look_up(remote);
  Fd socket = open_socket(address->ai_family, SOCK_STREAM);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (::connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) {
    throw_system_error("connect to " + remote.text());
  }
  return socket;
}

std::string connection_error(const Fd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
  return error == 0 ? "" : std::strerror(error);
}

Fd connect_patiently(const Endpoint& remote, Seconds patience) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    std::string reason;
    if (Fd socket = connect_once(remote, reason)) return socket;
    const Seconds waited = std::chrono::steady_clock::now() - start;
    if (waited > patience) throw Error(reason);
    std::this_thread::sleep_for(std::clamp(waited / 10, Seconds(0.005), Seconds(1)));
  }
}

bool wait_until_ready(std::span<pollfd> sockets, Seconds patience) {
  int ready = 0;
  do {
    ready = ::poll(sockets.data(), sockets.size(), static_cast<int>(patience.count() * 1000));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

bool wait_until_ready(const Fd& socket, short event, Seconds patience) {
  std::array sockets{pollfd{socket.get(), event, 0}};
  return wait_until_ready(sockets, patience);
}

Endpoint local_endpoint(const Fd& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return ::getsockname(socket.get(), address, &size) == 0 ? to_endpoint(address) : Endpoint();
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

Interface find_interface(const std::string& network) {
  std::vector<std::string> others;
  for (const Interface& each : interfaces()) {
    if (each.name == network || is_in_subnet(each.address, network)) return each;
    others.push_back(fmt::format("{} ({})", each.name, each.address));
  }
  throw Error(fmt::format("launcher.network is '{}', but no interface matches. There are: {}",
                          network, fmt::join(others, ", ")));
}

std::optional<Interface> route_to(const std::string& address) {
  // Connecting a datagram socket picks the route and sends nothing.
  const AddressList remote = look_up({address, 9});
  const Fd socket = open_socket(remote->ai_family, SOCK_DGRAM);
  if (::connect(socket.get(), remote->ai_addr, remote->ai_addrlen) != 0) return {};
  const std::string source = local_endpoint(socket).host;
  for (const Interface& each : interfaces()) {
    if (each.address == source) return each;
  }
  return {};
}

}  // namespace xrun
