#include "trainer/rank_process.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>
#include <fmt/format.h>
#include <torch/cuda.h>
#include <torch/version.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/exit_codes.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/all_reduce.hpp"
#include "trainer/distributed/group.hpp"
#include "trainer/supervision.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::trainer {
namespace {

// The launcher counted this node's GPUs in the same way.
job::Resources shape_of(const RankEnv& env) {
  return {.procs_per_node = env.local_world_size, .gpus_per_proc = env.gpus_per_proc};
}

// libtorch's messages may span lines. TorchScript's are a traceback that ends with the cause.
std::string one_line(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string text = from_torch ? from_torch->what_without_backtrace() : error.what();
  const bool is_traceback = contains(text, "Traceback of TorchScript");
  std::string result;
  for (const auto& line : split(text, '\n')) {
    if (line.starts_with("Exception raised from")) break;
    if (line.empty()) continue;
    if (is_traceback) result = "in the TorchScript model:";
    result += (result.empty() ? "" : " ") + line;
  }
  return result;
}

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

RankEnv RankEnv::read() {
  return {Rank::current(), environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True",
          environment_variable("XRUN_REPORT"), environment_variable("XRUN_HEARTBEAT")};
}

int RankEnv::ranks_per_gpu() const { return shape_of(*this).ranks_per_gpu(); }

int RankEnv::gpu_index(int visible) const {
  if (gpus_per_proc == 0) return -1;
  const int needed = shape_of(*this).gpus_per_node();
  if (visible < needed) {
    throw Error(
        fmt::format("this node's ranks need {} GPU(s), but the trainer sees {}; {}, or train with "
                    "trainer.accelerator=cpu",
                    needed, visible,
                    visible == 0 ? "check the driver and that the trainer is a CUDA build"
                                 : "lower trainer.gpus"));
  }
  return local_rank / ranks_per_gpu() * static_cast<int>(std::ceil(gpus_per_proc));
}

c10::Device choose_device(const RankEnv& env) {
  if (env.gpus_per_proc == 0) return at::kCPU;
  const auto index = env.gpu_index(static_cast<int>(torch::cuda::device_count()));
  at::globalContext().setBenchmarkCuDNN(true);
  return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

void run_rank(const std::function<int()>& work) {
  exit_on_stop_signals();
  // Gloo may write to a peer that has died, and must live to report that.
  std::signal(SIGPIPE, SIG_IGN);
  // LLVM's OpenMP makes this file when it starts, and only an exit with destructors removes it.
  at::get_num_threads();
  ::unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", ::getpid(), ::getuid()).c_str());
  int status = EXIT_FAILURE;
  try {
    status = work();
  } catch (const std::exception& error) {
    notice("error: " + one_line(error));
    if (dynamic_cast<const UsageError*>(&error) != nullptr) status = exit_usage;
  }
  // No destructors: a backend's would wait for peers that may be gone, and libtorch's are slow.
  std::fflush(nullptr);
  std::_Exit(status);
}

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
