#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <span>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/network.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "job/all_reduce.hpp"
#include "node/program.hpp"
#include "xrun/error.hpp"
#include "xrun/rank.hpp"

namespace xrun::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t greeting_size = 320;  // "RUN_ID RANK HOST:PORT", padded with spaces

Fd listen_at(const Endpoint& place) {
  Fd socket = listen_socket(place);
  if (!socket) throw_system_error("listen on " + place.text());
  return socket;
}

// An all-reduce that needs no library: each rank sends to the next over TCP. All ranks must have
// the same byte order. Every failure is an Error that names the ranks and addresses.
class TcpRing final : public job::SummedArray {
 public:
  // Returns when all ranks have met at `master`, where rank 0 listens.
  TcpRing(int rank, int size, const Endpoint& master, std::string run_id)
      : rank_(rank), size_(size), run_id_(std::move(run_id)) {
    if (size_ == 1) return;
    Fd listener;
    Endpoint next_place;
    if (rank_ == 0) {
      listener = listen_at({is_loopback(master.host) ? master.host : "", master.port});
      next_place = introduce_ranks(listener, master);
    } else {
      const Peer leader = connect_to(0, master);
      listener = listen_at({local_endpoint(leader.socket).host});
      send_greeting(leader, local_endpoint(listener));
      const auto answer = receive_greeting(leader, job::all_reduce_patience);
      if (!answer) throw Error(fmt::format("what listens at {} is not rank 0", master.text()));
      next_place = answer->second;
    }
    next_ = connect_to((rank_ + 1) % size_, next_place);
    send_greeting(next_, local_endpoint(listener));
    previous_ = accept_peer(listener, fmt::format("rank {}", (rank_ + size_ - 1) % size_));
  }

  void assign(std::vector<float> numbers) override { numbers_ = std::move(numbers); }

  // Each share goes around once to gather its sum, and once more to spread it.
  void sum() override {
    for (int step = 0; step < size_ - 1; ++step) {
      const std::span<float> own = share(rank_ - step - 1);
      if (received_.size() < own.size()) received_.resize(own.size());
      exchange(next_, std::as_bytes(share(rank_ - step)), previous_,
               std::as_writable_bytes(std::span(received_).first(own.size())));
      std::ranges::transform(own, received_, own.begin(), std::plus());
    }
    for (int step = 0; step < size_ - 1; ++step) {
      exchange(next_, std::as_bytes(share(rank_ + 1 - step)), previous_,
               std::as_writable_bytes(share(rank_ - step)));
    }
  }

  std::vector<float> numbers() override { return numbers_; }

 private:
  struct Peer {
    int rank = 0;
    Fd socket;
    Endpoint listens_at;
  };

  // Tells each rank where the next one listens, and returns where rank 1 does.
  Endpoint introduce_ranks(const Fd& listener, const Endpoint& master) {
    allow_open_files(size_);
    std::map<int, Peer> peers;
    for (int awaited = 1; awaited < size_;) {
      Peer peer = accept_peer(listener, fmt::format("rank {}", awaited));
      const int rank = peer.rank;
      peers.insert_or_assign(rank, std::move(peer));
      while (peers.contains(awaited)) ++awaited;
    }
    for (const auto& [rank, peer] : peers)
      send_greeting(peer, rank + 1 < size_ ? peers.at(rank + 1).listens_at : master);
    return peers.at(1).listens_at;
  }

  Peer accept_peer(const Fd& listener, const std::string& awaited) const {
    while (wait_until_ready(listener, POLLIN, job::all_reduce_patience)) {
      Peer peer{.socket = accept_connection(listener)};
      if (!peer.socket && errno != ECONNABORTED && errno != EAGAIN)
        throw_system_error("accept a rank's connection");
      try {
        if (const auto greeting = peer.socket ? receive_greeting(peer, 20s) : std::nullopt)
          return {greeting->first, std::move(peer.socket), greeting->second};
      } catch (const Error&) {
        continue;  // a stranger, such as a port scanner
      }
    }
    throw Error(fmt::format("{} did not reach rank {} at {} within {} s; check the firewall",
                            awaited, rank_, local_endpoint(listener).text(),
                            job::all_reduce_patience.count()));
  }

  // Rank 0 may not listen yet. This gives up before the listener does, since it knows the reason.
  Peer connect_to(int rank, const Endpoint& place) const {
    try {
      return {rank, connect_patiently(place, job::all_reduce_patience / 2), place};
    } catch (const Error& reason) {
      throw Error(fmt::format(
          "rank {} cannot reach rank {} at {}: {}; check the firewall and launcher.network", rank_,
          rank, place.text(), reason.what()));
    }
  }

  void send_greeting(const Peer& to, const Endpoint& place) const {
    std::string text = fmt::format("{} {} {}", run_id_, rank_, place.text());
    text.resize(greeting_size, ' ');
    exchange(to, std::as_bytes(std::span(text)), to, {});
  }

  // Returns the sender's rank and the place in its greeting, unless it is not of this job.
  std::optional<std::pair<int, Endpoint>> receive_greeting(const Peer& from,
                                                           std::chrono::seconds patience) const {
    std::string text(greeting_size, ' ');
    exchange(from, {}, from, std::as_writable_bytes(std::span(text)), patience);
    const auto words = split(trim(text), ' ');
    if (words.size() != 3 || words[0] != run_id_) return std::nullopt;
    const auto rank = parse_index(words[1]);
    const auto place = Endpoint::parse(words[2]);
    if (!rank || std::cmp_greater_equal(*rank, size_) || !place) return std::nullopt;
    return std::pair(static_cast<int>(*rank), *place);
  }

  // Sends and receives at once, since every rank of the ring sends before it receives.
  void exchange(const Peer& to, std::span<const std::byte> out, const Peer& from,
                std::span<std::byte> in,
                std::chrono::seconds patience = job::all_reduce_patience) const {
    // The supervisor knows these words, and so looks for the cause in the peer.
    const auto lose = [this](const Peer& peer, std::string_view why) {
      throw Error(fmt::format("rank {} lost its peer, rank {}: {}", rank_, peer.rank, why));
    };
    const auto bytes_moved = [&](const Peer& peer, ssize_t result) -> std::size_t {
      if (result == 0) lose(peer, "it closed the connection");
      if (result < 0 && errno != EAGAIN && errno != EINTR) lose(peer, std::strerror(errno));
      return std::max<ssize_t>(result, 0);
    };
    while (!out.empty() || !in.empty()) {
      std::array sockets{pollfd{out.empty() ? -1 : to.socket.get(), POLLOUT, 0},
                         pollfd{in.empty() ? -1 : from.socket.get(), POLLIN, 0}};
      if (!wait_until_ready(sockets, patience))
        lose(in.empty() ? to : from, fmt::format("nothing moved for {} s", patience.count()));
      if (sockets[0].revents != 0) {
        out = out.subspan(
            bytes_moved(to, ::send(to.socket.get(), out.data(), out.size(), MSG_NOSIGNAL)));
      }
      if (sockets[1].revents != 0)
        in = in.subspan(bytes_moved(from, ::recv(from.socket.get(), in.data(), in.size(), 0)));
    }
  }

  // The array has as many shares as there are ranks, numbered around the ring.
  std::span<float> share(int number) {
    const std::size_t index = (number % size_ + size_) % size_;
    const std::size_t start = numbers_.size() * index / size_;
    return std::span(numbers_).subspan(start, numbers_.size() * (index + 1) / size_ - start);
  }

  int rank_;
  int size_;
  std::string run_id_;
  Peer next_;
  Peer previous_;
  std::vector<float> numbers_;
  std::vector<float> received_;
};

}  // namespace

// One rank of the doctor's job.
int all_reduce_command(Arguments& arguments) {
  std::string backend = "auto";
  bool may_use_tcp = false;
  arguments.option("BACKEND", backend, "tcp, or a value of trainer.backend");
  arguments.flag("--or-tcp", may_use_tcp, "Use tcp if this node has no trainer");
  if (!arguments.parse()) return exit_success;
  if (backend != "tcp") {
    if (const auto trainer = node::find_trainer()) {
      ::execl(trainer->c_str(), trainer->c_str(), "--all-reduce", backend.c_str(), nullptr);
      throw_system_error("start " + trainer->string());
    }
    if (!may_use_tcp) throw Error(node::missing_trainer_advice());
  }
  const Rank own = Rank::current();
  TcpRing ring(own.rank, own.world_size, {own.master_address, own.master_port},
               environment_variable("XRUN_RUN_ID"));
  write_atomically(environment_variable("XRUN_REPORT"),
                   job::check_all_reduce(ring, {own.rank, own.world_size, "tcp", "cpu"}));
  return exit_success;
}

}  // namespace xrun::cli
