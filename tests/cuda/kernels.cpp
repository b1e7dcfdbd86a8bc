// Puts the CPU's kernels in the place of CUDA's. They work on the device's memory where it lies, so
// the numbers are real.

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <torch/library.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tests/cuda/stand_in.hpp"

namespace xrun::stand_in {
namespace {

at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), tensor.dtype());
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.dtype());
}

// Applies `change` to a tensor, or to each tensor of a list.
template <class Change>
c10::IValue map_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (std::size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
  return list;
}

// One call of an operator.
class Operation {
 public:
  explicit Operation(const c10::OperatorHandle& op) : op_(op), name_(op.schema().name()) {}

  void run(torch::jit::Stack& stack) {
    for (c10::IValue& argument : std::span(stack).last(op_.schema().arguments().size()))
      argument = map_tensors(argument, std::bind_front(&Operation::take, this));
    if (op_.hasTag(at::Tag::nondeterministic_seeded)) follow_generator_of_device();
    op_.callBoxed(stack);
    for (auto& [original, host] : taken_) {
      if (original.sizes() != host.sizes()) on_host(original.resize_(host.sizes())).copy_(host);
    }
    for (c10::IValue& result : std::span(stack).last(op_.schema().returns().size()))
      result = map_tensors(result, std::bind_front(&Operation::give_back, this));
  }

 private:
  // As in CUDA's kernels, only a copy, an index and a single number may come from elsewhere.
  at::Tensor take(const at::Tensor& tensor) {
    const bool is_index = name_.starts_with("aten::index") && !tensor.is_floating_point();
    if (tensor.is_cpu() && (tensor.dim() == 0 || is_index || name_ == "aten::copy_")) return tensor;
    TORCH_CHECK(tensor.is_cuda() && device_.value_or(tensor.device()) == tensor.device(), name_,
                " has a tensor on the wrong device: ", tensor.device());
    device_ = tensor.device();
    return taken_.emplace_back(tensor, on_host(tensor)).second;
  }

  at::Tensor give_back(const at::Tensor& result) const {
    for (const auto& [original, host] : taken_) {
      if (host.is_same(result)) return original;
    }
    if (name_ == "aten::copy_") return result;
    auto moved =
        at::empty_strided(result.sizes(), result.strides(), result.options().device(device_));
    on_host(moved).copy_(result);
    return moved;
  }

  void follow_generator_of_device() const {
    at::Generator own = at::globalContext().defaultGenerator(device_.value_or(at::kCUDA));
    at::Generator hosts = at::globalContext().defaultGenerator(at::kCPU);
    hosts.set_current_seed(own.current_seed() + own.get_offset());
    own.set_offset(own.get_offset() + 4);
  }

  const c10::OperatorHandle& op_;
  const std::string& name_;
  std::optional<at::Device> device_;
  std::vector<std::pair<at::Tensor, at::Tensor>> taken_;
};

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  Operation(op).run(*stack);
}

// Views, new tensors and the reading of one number launch no kernel, and stay libtorch's own.
bool launches_a_kernel(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (!name.starts_with("aten::") || !op.hasSchema()) return false;
  for (const char* both : {"aten::copy_", "aten::convolution", "aten::convolution_backward"}) {
    if (name == both) return true;
  }
  for (const char* none :
       {"aten::empty", "aten::resize_", "aten::set_", "aten::is_", "aten::_local_scalar"}) {
    if (name.starts_with(none)) return false;
  }
  const auto is_view = [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  };
  return op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) &&
         op.hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
         std::ranges::none_of(op.schema().returns(), is_view);
}

class Silence final : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// This library loads after libtorch's, so these replace its kernels.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quietly(&silence);
  at::globalContext().setUserEnabledCuDNN(false);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (const auto op = dispatcher.findOp(name); op && launches_a_kernel(*op))
      library.impl(toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<run_on_host>());
  }
}

}  // namespace
}  // namespace xrun::stand_in
