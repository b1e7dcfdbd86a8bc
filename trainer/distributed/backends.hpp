#pragma once

#include <chrono>
#include <memory>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "trainer/distributed/group.hpp"

namespace xrun::trainer {

// The store and ranks with which a backend finds its peers.
struct Rendezvous {
  c10::intrusive_ptr<c10d::Store> store;
  int rank;
  int size;
  at::Device device;
  std::chrono::seconds timeout;  // for each collective
};

std::unique_ptr<Group> connect_gloo(const Rendezvous& rendezvous);
std::unique_ptr<Group> connect_nccl(const Rendezvous& rendezvous);
// Returns null on every rank, after a notice, if any rank cannot map the memory.
std::unique_ptr<Group> connect_shared_memory(const Rendezvous& rendezvous);

// A group whose collectives are those of one of libtorch's backends.
std::unique_ptr<Group> make_c10d_group(c10::intrusive_ptr<c10d::Backend> backend,
                                       const Rendezvous& rendezvous);

}  // namespace xrun::trainer
