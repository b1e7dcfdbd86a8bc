#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "trainer/rank_process.hpp"
#include "xrun/config/value.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// The ranks of a job. All of them make the same calls in the same order, with contiguous tensors
// on device(), from one thread at a time. A call throws if a peer is gone. On a GPU, "done" means
// ordered before whatever the current stream does next.
class Group {
 public:
  Group(std::string backend, int rank, int size, at::Device device)
      : backend_(std::move(backend)), rank_(rank), size_(size), device_(device) {}
  virtual ~Group() = default;

  const std::string& backend() const { return backend_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  at::Device device() const { return device_; }

  // Starts to replace a float or double tensor with its sum over all ranks. Leave it alone until
  // the next sum() returns, and make no other call but begin_sum() before that one.
  virtual void begin_sum(const at::Tensor& tensor) = 0;
  // Like begin_sum(), but returns only when this sum and all earlier ones are done.
  virtual void sum(const at::Tensor& tensor) = 0;
  // Overwrites the tensor with rank 0's.
  virtual void broadcast(const at::Tensor& tensor) = 0;
  // The last call. Once it returns, this process may exit without harm to the others.
  virtual void close() { barrier(); }

  void barrier() { sum_numbers({0}); }
  std::vector<double> sum_numbers(std::vector<double> numbers);
  // Returns rank 0's value on every rank.
  config::Value broadcast_value(const config::Value& value);
  bool all_agree(const config::Value& value);

 private:
  std::string backend_;
  int rank_;
  int size_;
  at::Device device_;
};

// Joins the other ranks, through the backend that the config's `trainer` section asks for.
std::unique_ptr<Group> connect(const Settings& trainer, const RankEnv& env, at::Device device);
bool has_nccl();

}  // namespace xrun::trainer
