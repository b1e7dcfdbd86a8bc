#include <fcntl.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "base/files.hpp"
#include "trainer/built_in.hpp"
#include "xrun/error.hpp"
#include "xrun/trainer/models.hpp"

namespace xrun::trainer {
namespace {

// Registers the script's own tensors, under the same names, in a tree of ordinary modules.
void mirror(const torch::jit::Module& script, torch::nn::Module& module) {
  for (const auto& [name, tensor] : script.named_parameters(/*recurse=*/false)) {
    module.register_parameter(name, tensor, tensor.requires_grad());
  }
  for (const auto& [name, tensor] : script.named_buffers(/*recurse=*/false)) {
    module.register_buffer(name, tensor);
  }
  for (const auto& [name, child] : script.named_children()) {
    mirror(child, *module.register_module(name, std::make_shared<torch::nn::Module>()));
  }
}

class ScriptedModel final : public Model {
 public:
  explicit ScriptedModel(torch::jit::Module script) : script_(std::move(script)) {
    mirror(script_, *this);
  }

  void train(bool on) override {
    Model::train(on);
    script_.train(on);
  }

  at::Tensor forward(const at::Tensor& input) override {
    // The optimizer rewrites a graph after its first runs. A resumed job would then compute its
    // first steps differently from one that never stopped.
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    const auto output = script_.forward({input});
    if (!output.isTensor()) {
      throw UsageError(fmt::format("the TorchScript model returns a {}, but must return one tensor",
                                   output.tagKind()));
    }
    return output.toTensor();
  }

 private:
  torch::jit::Module script_;
};

}  // namespace

std::shared_ptr<Model> load_torchscript(const Settings& settings, const Data& /*data*/) {
  const auto path = settings.path("path");
  open_file(path, O_RDONLY);  // for a clear error if it cannot be read
  try {
    return std::make_shared<ScriptedModel>(torch::jit::load(path.string(), at::Device(at::kCPU)));
  } catch (const c10::Error& error) {
    const std::string_view reason = error.what_without_backtrace();
    throw UsageError(fmt::format(
        "{} is no TorchScript model ({}); write one with torch.jit.script(model).save(PATH)",
        path.string(), reason.substr(0, reason.find_first_of(".\n"))));
  }
}

}  // namespace xrun::trainer
