#include "node/rendezvous.hpp"

#include <fmt/format.h>

#include <cstring>

#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// The ports lie below the range that Linux gives to outgoing connections.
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

  Role ask() override { return member_ == 0 ? lead() : Role{.leader = find_leader()}; }

  std::vector<Endpoint> find_leader() override {
    std::vector<Endpoint> places;
    for (const std::string& address : resolve_host(host_)) {
      for (const int port : ports_) places.push_back({address, port});
    }
    return places;
  }

 private:
  Role lead() const {
    if (!accepts_connections(spec_)) return {.leads = true};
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
  if (accepts_connections(spec) && !spec.meeting.rendezvous.empty())
    return etcd_rendezvous(spec, member);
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

bool accepts_connections(const job::JobSpec& spec) {
  return spec.resources.nodes > 1 || spec.started_by_hand;
}

Fd listen_for_members(const job::JobSpec& spec, int port) {
  return listen_socket({spec.resources.nodes == 1 ? loopback : "", port});
}

}  // namespace xrun::node
