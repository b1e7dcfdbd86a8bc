#include "trainer/diagnostics.hpp"

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <torch/cuda.h>
#include <torch/version.h>

#include <cstdlib>

#include "base/files.hpp"
#include "job/all_reduce.hpp"
#include "trainer/distributed/backends.hpp"
#include "trainer/distributed/connect.hpp"
#include "trainer/rank_process.hpp"
#include "xrun/config/json.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::trainer {
namespace {

class SummedTensor final : public job::SummedArray {
 public:
  explicit SummedTensor(Group& group) : group_(group) {}

  void assign(std::vector<float> numbers) override {
    tensor_ = at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kFloat)
                  .to(group_.device(), at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  }

  void sum() override {
    group_.sum(tensor_);
    if (tensor_.is_cuda()) torch::cuda::synchronize(tensor_.device().index());
  }

  std::vector<float> numbers() override {
    const at::Tensor on_host = tensor_.cpu();
    const float* first = on_host.data_ptr<float>();
    return {first, first + on_host.numel()};
  }

 private:
  Group& group_;
  at::Tensor tensor_;
};

// `auto` picks no backend for a lone rank, which would leave the doctor nothing to check.
std::string backend_to_check(const std::string& wanted, const RankEnv& env, at::Device device) {
  if (wanted != "auto" || env.world_size > 1) return wanted;
  return device.is_cuda() && env.ranks_per_gpu() == 1 ? "nccl" : "gloo";
}

}  // namespace

std::string describe_build() {
  using config::Value;
  Value::List backends{"shm", "gloo"};
  if (has_nccl()) backends.emplace_back("nccl");
  return config::to_json(
      Value(Value::Map{{"version", std::string(job::xrun_version())},
                       {"libtorch", TORCH_VERSION},
                       {"backends", Value(backends)},
                       {"cuda_devices", static_cast<int>(torch::cuda::device_count())}}));
}

void run_all_reduce(const std::string& backend) {
  std::unique_ptr<Group> group;
  run_rank([&] {
    const auto env = RankEnv::read();
    const auto device = choose_device(env);
    const c10::DeviceGuard on_device(device);
    const config::Value options(
        config::Value::Map{{"backend", backend_to_check(backend, env, device)},
                           {"timeout", job::all_reduce_patience.count()}});
    group = connect(Settings(options, "--"), env, device);
    SummedTensor array(*group);
    const std::string report =
        job::check_all_reduce(array, {env.rank, env.world_size, group->backend(), device.str()});
    group->close();
    if (!env.report.empty()) write_atomically(env.report, report);
    return EXIT_SUCCESS;
  });
}

}  // namespace xrun::trainer
