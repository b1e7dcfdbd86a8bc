#include "trainer/program.hpp"

#include <ATen/Context.h>
#include <c10/core/DeviceGuard.h>
#include <malloc.h>
#include <torch/cuda.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <sstream>

#include "config/error.hpp"
#include "config/json.hpp"
#include "config/yaml.hpp"
#include "trainer/distributed/connect.hpp"
#include "trainer/files.hpp"
#include "trainer/supervision.hpp"
#include "trainer/trainer.hpp"

namespace xrun::trainer {
namespace {

// Every step frees and allocates the same large blocks. Left to itself, glibc gives them back to
// the kernel each time, and the next step pays a fault for every page.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

at::Device choose_device(const RankEnv& env) {
  if (env.gpus_per_proc == 0) return at::kCPU;
  const auto index = env.gpu_index(static_cast<int>(torch::cuda::device_count()));
  at::globalContext().setBenchmarkCuDNN(true);
  return {at::kCUDA, static_cast<at::DeviceIndex>(index)};
}

void write_report(const RankEnv& env, const Group& group, std::int64_t samples,
                  const std::string& hash) {
  if (env.report.empty()) return;
  const config::Value report(config::Value::Map{{"device", group.device().str()},
                                                {"backend", group.backend()},
                                                {"samples", samples},
                                                {"param_hash", hash}});
  job::write_atomically(env.report, config::to_json(report) + '\n');
}

// libtorch's messages may span lines. TorchScript's are a traceback that ends with the cause.
std::string one_line(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  const std::string text = from_torch ? from_torch->what_without_backtrace() : error.what();
  const bool is_traceback = text.find("Traceback of TorchScript") != std::string::npos;
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("Exception raised from")) break;
    if (line.empty()) continue;
    if (is_traceback) result = "in the TorchScript model:";
    result += (result.empty() ? "" : " ") + line;
  }
  return result;
}

// The caller owns the parts, so that a failure does not take them apart: a rank must say why it
// failed before its peers see it go.
int train(const Catalog& catalog, std::unique_ptr<Group>& group, std::optional<Trainer>& trainer) {
  const auto env = RankEnv::read();
  start_heartbeat(env.heartbeat);
  const Settings config(config::parse_yaml(read_whole(env.config), env.config.string()));
  const auto device = choose_device(env);
  const c10::DeviceGuard on_device(device);
  group = connect(config.section("trainer"), env, device);
  trainer.emplace(config, catalog, env, *group);

  defer_stop_signals();
  const bool fitted = trainer->fit();
  const auto hash = trainer->replica().hash();
  write_report(env, *group, trainer->samples(), hash);
  if (!group->all_agree(hash)) {
    throw Error("the ranks' models differ after training; `xrun show` has each one's param_hash");
  }
  const bool tested = fitted && trainer->test();
  group->close();
  return tested ? EXIT_SUCCESS : kStoppedStatus;
}

}  // namespace

void run_program(const Catalog& catalog) {
  exit_on_stop_signals();
  keep_freed_memory();
  std::unique_ptr<Group> group;
  std::optional<Trainer> trainer;
  int status = EXIT_FAILURE;
  try {
    status = train(catalog, group, trainer);
  } catch (const std::exception& error) {
    notice("error: " + one_line(error));
    if (dynamic_cast<const UsageError*>(&error) != nullptr) status = 2;
  }
  // No destructors: a backend's would wait for peers that may be gone, and libtorch's are slow.
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace xrun::trainer
