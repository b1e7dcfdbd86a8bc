#include "trainer/rank_process.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <torch/cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/exit_codes.hpp"
#include "base/text.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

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

}  // namespace

c10::Device choose_device(const RankEnv& env) {
  if (env.gpus_per_proc == 0) return at::kCPU;
  const auto index = env.gpu_index(static_cast<int>(torch::cuda::device_count()));
  at::globalContext().setBenchmarkCuDNN(true);
  return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

void run_rank(const std::function<int()>& work) {
  exit_on_stop_signals();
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

}  // namespace xrun::trainer
