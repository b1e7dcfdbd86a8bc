#include "node/rendezvous.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cstring>

#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// Below the range that Linux gives to outgoing connections.
std::vector<int> ports_of_run(const std::string& run_id) {
  std::vector<int> ports;
  for (const char salt : std::string_view("abcd")) {
    const auto hash = std::stoull(digest(salt + run_id), nullptr, 16);
    ports.push_back(static_cast<int>(20000 + hash % 12000));
  }
  return ports;
}

class FixedRendezvous : public Rendezvous {
 public:
  FixedRendezvous(const job::JobSpec& spec, const Endpoint& endpoint, int member)
      : spec_(spec),
        host_(endpoint.host),
        ports_(endpoint.port != 0 ? std::vector{endpoint.port} : ports_of_run(spec.id)),
        member_(member) {}

  Part ask() override { return member_ == 0 ? lead() : Part{.leader = find_leader()}; }

  std::vector<Endpoint> find_leader() override {
    std::vector<Endpoint> places;
    for (const std::string& address : resolve_host(host_)) {
      for (const int port : ports_) places.push_back({address, port});
    }
    return places;
  }

 private:
  Part lead() const {
    if (!is_met(spec_)) return {.leads = true};
    for (const int port : ports_) {
      if (Fd listener = listen_for_members(spec_, port)) return {true, std::move(listener)};
    }
    throw UsageError(
        fmt::format("cannot listen on port {}: {}. Choose another in launcher.endpoint.",
                    ports_.back(), std::strerror(errno)));
  }

  const job::JobSpec& spec_;
  std::string host_;
  std::vector<int> ports_;
  int member_;
};

}  // namespace

std::unique_ptr<Rendezvous> make_rendezvous(const job::JobSpec& spec, const std::string& endpoint,
                                            int member) {
  if (is_met(spec) && !spec.meeting.rendezvous.empty()) return etcd_rendezvous(spec, member);
  auto parsed = Endpoint::parse(endpoint);
  if (spec.resources.nodes == 1) parsed = Endpoint{loopback, parsed ? parsed->port : 0};
  if (!parsed) {
    throw UsageError(
        fmt::format("a job of {} nodes needs the address of node 0, and '{}' is none. Give "
                    "--endpoint HOST[:PORT].",
                    spec.resources.nodes, endpoint));
  }
  return std::make_unique<FixedRendezvous>(spec, *parsed, member);
}

bool is_met(const job::JobSpec& spec) { return spec.resources.nodes > 1 || spec.started_by_hand; }

Fd listen_for_members(const job::JobSpec& spec, int port) {
  Fd socket = bind_socket({spec.resources.nodes == 1 ? loopback : "", port});
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Fd();
}

}  // namespace xrun::node
