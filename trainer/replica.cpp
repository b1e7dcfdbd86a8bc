#include "xrun/trainer/replica.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "trainer/checkpoint/archive.hpp"
#include "trainer/distributed/group.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

constexpr std::int64_t kAlignmentBytes = 64;
constexpr std::int64_t kAlignmentFloats = kAlignmentBytes / sizeof(float);

std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Keeps the parameter's memory format, such as channels last.
at::Tensor view_in(const at::Tensor& flat, const Replica::Parameter& parameter) {
  return flat.as_strided(parameter.tensor.sizes(), parameter.tensor.strides(), parameter.offset);
}

}  // namespace

Replica::Replica(torch::nn::Module& model, at::Device device) {
  const at::NoGradGuard no_grad;
  model.to(device);
  std::unordered_set<const void*> seen;  // tied tensors have several names
  for (const auto& item : model.named_parameters()) {
    const auto& tensor = item.value();
    if (!tensor.defined()) continue;
    state_[item.key()] = tensor;
    if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
    if (tensor.requires_grad()) {
      parameters_.push_back({item.key(), tensor, 0});
    } else {
      frozen_.push_back(tensor);
    }
  }
  if (parameters_.empty()) throw UsageError("the model has no parameter to train");
  flatten_parameters(device);

  std::vector<at::Tensor> buffers;
  for (const auto& item : model.named_buffers()) {
    const auto& tensor = item.value();
    if (!tensor.defined()) continue;
    state_[item.key()] = tensor;
    if (seen.insert(tensor.unsafeGetTensorImpl()).second) buffers.push_back(tensor);
  }
  flatten_buffers(buffers, device);
}

void Replica::flatten_parameters(at::Device device) {
  auto size = kSpare;
  for (auto& [name, tensor, offset] : parameters_) {
    if (tensor.scalar_type() != at::kFloat) {
      throw UsageError(fmt::format(
          "the parameter {} is {}; keep parameters in float32, and use trainer.precision", name,
          c10::toString(tensor.scalar_type())));
    }
    if (!tensor.is_non_overlapping_and_dense()) tensor.set_data(tensor.contiguous());
    offset = size;
    size += round_up(tensor.numel(), kAlignmentFloats);
  }
  weights_ = at::zeros({size}, at::device(device).dtype(at::kFloat));
  for (auto& parameter : parameters_) {
    parameter.tensor.set_data(view_in(weights_, parameter).copy_(parameter.tensor));
  }
  gradients_ = at::zeros_like(weights_);
  for (auto& parameter : parameters_) {
    parameter.tensor.mutable_grad() = view_in(gradients_, parameter);
  }
}

void Replica::flatten_buffers(const std::vector<at::Tensor>& buffers, at::Device device) {
  const auto bytes = [](const at::Tensor& tensor) {
    return tensor.numel() * tensor.element_size();
  };
  std::int64_t size = 0;
  for (const auto& buffer : buffers) size += round_up(bytes(buffer), kAlignmentBytes);
  buffer_bytes_ = at::zeros({size}, at::device(device).dtype(at::kByte));
  std::int64_t offset = 0;
  for (const auto& buffer : buffers) {
    const auto place = buffer_bytes_.narrow(0, offset, bytes(buffer));
    buffer.set_data(place.view(buffer.scalar_type()).view(buffer.sizes()).copy_(buffer));
    offset += round_up(bytes(buffer), kAlignmentBytes);
  }
}

NamedTensors Replica::views(const at::Tensor& flat) const {
  NamedTensors result;
  for (const auto& parameter : parameters_) result[parameter.name] = view_in(flat, parameter);
  return result;
}

std::string Replica::hash() const { return hash_tensors(state_).substr(0, 16); }

void Replica::share_state(Group& group) {
  const at::NoGradGuard no_grad;
  group.broadcast(weights_);
  share_buffers(group);
  for (const auto& tensor : frozen_) {
    const auto dense = tensor.contiguous();
    group.broadcast(dense);
    tensor.copy_(dense);
  }
}

void Replica::share_buffers(Group& group) {
  if (buffer_bytes_.numel() > 0) group.broadcast(buffer_bytes_);
}

}  // namespace xrun::trainer
