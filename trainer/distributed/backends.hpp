#pragma once

#include <chrono>
#include <memory>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "trainer/distributed/group.hpp"

namespace xrun::trainer {

// What a backend needs to find the other ranks.
struct Meeting {
  c10::intrusive_ptr<c10d::Store> store;
  int rank;
  int size;
  at::Device device;
  std::chrono::seconds timeout;  // for each collective
};

std::unique_ptr<Group> connect_gloo(const Meeting& meeting);
bool has_nccl();
std::unique_ptr<Group> connect_nccl(const Meeting& meeting);
// Null on every rank, after a notice, if one of them cannot have the memory.
std::unique_ptr<Group> connect_shared_memory(const Meeting& meeting);

}  // namespace xrun::trainer
