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
#include "base/host.hpp"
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

std::optional<c10::Device> chosen_device;

// Returns why no kernel runs here, as with a driver or a card that is too old. A GPU that is full
// now may be free later.
std::string cuda_problem() try {
  at::ones({1}, at::kCUDA).item<float>();
  return "";
} catch (const std::exception& error) {
  const std::string text = one_line(error);
  if (contains(text, "out of memory") || contains(text, "busy")) return "";
  return text.substr(0, std::min(text.find(". "), text.find(" Search for")));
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
  return device.is_cuda() && env.has_whole_gpu() ? "nccl" : "gloo";
}

}  // namespace

RankEnv RankEnv::read() {
  return {Rank::current(),
          environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True",
          environment_variable("XRUN_REPORT"),
          environment_variable("XRUN_HEARTBEAT"),
          environment_variable("XRUN_PEER_FAILED"),
          static_cast<int>(parse_index(environment_variable("XRUN_CPUS_PER_PROC")).value_or(0)),
          environment_variable("CUDA_VISIBLE_DEVICES").starts_with("MIG-")};
}

bool RankEnv::has_whole_gpu() const { return gpus_per_proc >= 1 && !sees_only_own_gpu; }

int RankEnv::cores() const {
  if (reserved_cores > 0) return reserved_cores;
  return std::max(1, static_cast<int>(usable_cores().size()) / local_world_size);
}

int RankEnv::gpu_index(int visible) const {
  if (gpus_per_proc == 0) return -1;
  const int needed = sees_only_own_gpu ? 1 : shape_of(*this).gpus_per_node();
  if (visible < needed) {
    throw Error(
        fmt::format("this node's ranks need {} GPU(s), but the trainer sees {}; {}, or train with "
                    "trainer.accelerator=cpu",
                    needed, visible,
                    visible > 0  ? "lower trainer.gpus"
                    : has_nccl() ? cuda_problem()
                                 : "install its CUDA build"));
  }
  return sees_only_own_gpu ? 0 : shape_of(*this).device_of(local_rank);
}

c10::Device choose_device(const RankEnv& env) {
  if (env.gpus_per_proc == 0) return at::kCPU;
  const auto index = env.gpu_index(static_cast<int>(torch::cuda::device_count()));
  stop_at_once_if_present(env.peer_failed);
  return chosen_device.emplace(at::kCUDA, static_cast<at::DeviceIndex>(index));
}

c10::Device own_device() { return chosen_device.value_or(at::kCPU); }

void choose_kernels(bool is_deterministic) {
  at::Context& context = at::globalContext();
  context.setBenchmarkCuDNN(!is_deterministic);
  if (!is_deterministic) return;
  ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  context.setDeterministicCuDNN(true);
  context.setDeterministicAlgorithms(true, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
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
                       {"cuda_devices", static_cast<int>(torch::cuda::device_count())},
                       {"cuda_problem", has_nccl() ? cuda_problem() : ""}}));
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
