#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/network.hpp"
#include "job/all_reduce.hpp"

namespace xrun::cli::doctor {

// An all-reduce that needs no library: each rank sends to the next over TCP. All ranks must have
// the same byte order. Every failure is an Error that names the ranks and addresses.
class TcpRing final : public job::SummedArray {
 public:
  // Returns when all ranks have met at `master`, where rank 0 listens.
  TcpRing(int rank, int size, const Endpoint& master, std::string run_id);

  void assign(std::vector<float> numbers) override { numbers_ = std::move(numbers); }
  void sum() override;
  std::vector<float> numbers() override { return numbers_; }

 private:
  struct Peer {
    int rank = 0;
    Fd socket;
    Endpoint listens_at;
  };

  Endpoint introduce_ranks(const Fd& listener, const Endpoint& master);
  Peer accept_peer(const Fd& listener, const std::string& awaited) const;
  Peer connect_to(int rank, const Endpoint& place) const;
  void send_greeting(const Peer& to, const Endpoint& place) const;
  // The sender's rank and the place in its greeting, unless it is not of this job.
  std::optional<std::pair<int, Endpoint>> receive_greeting(const Peer& from,
                                                           std::chrono::seconds patience) const;
  // Sends and receives at once, since every rank of the ring sends before it receives.
  void exchange(const Peer& to, std::span<const std::byte> out, const Peer& from,
                std::span<std::byte> in,
                std::chrono::seconds patience = job::all_reduce_patience) const;
  std::span<float> share(int number);

  int rank_;
  int size_;
  std::string run_id_;
  Peer next_;
  Peer previous_;
  std::vector<float> numbers_;
  std::vector<float> received_;
};

}  // namespace xrun::cli::doctor
