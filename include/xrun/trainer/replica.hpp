#pragma once

#include <torch/nn/module.h>

#include <map>
#include <string>
#include <vector>

namespace xrun::trainer {

class Group;

using NamedTensors = std::map<std::string, at::Tensor>;

// One rank's copy of the model. Its trained parameters become views of one flat tensor, and so do
// their gradients and its buffers: an update, an exchange or a norm is then a single operation.
class Replica {
 public:
  struct Parameter {
    std::string name;
    at::Tensor tensor;
    std::int64_t offset;  // in weights() and gradients()
  };

  // The flat tensors begin with this many elements that belong to no parameter. The gradients'
  // spare elements carry a step's loss and stop votes, which then need no exchange of their own.
  static constexpr std::int64_t kSpare = 16;

  Replica(torch::nn::Module& model, at::Device device);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const at::Tensor& weights() const { return weights_; }
  const at::Tensor& gradients() const { return gradients_; }
  // Each parameter's part of a tensor that is laid out like weights().
  NamedTensors views(const at::Tensor& flat) const;
  // All parameters and buffers, as Python's state_dict() names them.
  const NamedTensors& state() const { return state_; }
  std::string hash() const;

  // Collective: these overwrite every rank's values with rank 0's.
  void share_state(Group& group);
  void share_buffers(Group& group);

 private:
  void flatten_parameters(at::Device device);
  void flatten_buffers(const std::vector<at::Tensor>& buffers, at::Device device);

  NamedTensors state_;
  std::vector<Parameter> parameters_;
  std::vector<at::Tensor> frozen_;
  at::Tensor weights_;
  at::Tensor gradients_;
  at::Tensor buffer_bytes_;
};

}  // namespace xrun::trainer
