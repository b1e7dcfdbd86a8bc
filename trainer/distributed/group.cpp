#include "trainer/distributed/group.hpp"

#include <ATen/ATen.h>
#include <c10/util/Logging.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/network.hpp"
#include "trainer/distributed/backends.hpp"
#include "xrun/config/yaml.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// Runs a collective on memory of the host, by way of the device if that is another.
template <class Element, class Collective>
void on_host_memory(Element* data, std::size_t size, at::Device device, Collective collective) {
  const auto host = at::from_blob(data, {static_cast<std::int64_t>(size)},
                                  c10::CppTypeToScalarType<Element>::value);
  const auto tensor = host.to(device);
  collective(tensor);
  host.copy_(tensor);
}

class LoneGroup final : public Group {
 public:
  explicit LoneGroup(at::Device device) : Group("none", 0, 1, device) {}
  void begin_sum(const at::Tensor& /*tensor*/) override {}
  void sum(const at::Tensor& /*tensor*/) override {}
  void broadcast(const at::Tensor& /*tensor*/) override {}
};

enum class BackendKind { none, shm, gloo, nccl };

BackendKind choose_backend(const Settings& trainer, const RankEnv& env, at::Device device) {
  using enum BackendKind;
  const auto name = trainer.choice("backend", {"auto", "shm", "gloo", "nccl"});
  const bool shm_fits = device.is_cpu() && env.on_one_machine();
  const bool nccl_fits = device.is_cuda() && env.has_whole_gpu();
  if (name == "shm" && !shm_fits) {
    trainer.reject("backend", "auto, gloo or nccl: shm is for CPU ranks on one machine");
  }
  if (name == "nccl" && !nccl_fits) {
    trainer.reject("backend", "auto, gloo or shm: NCCL needs a whole GPU for each rank");
  }
  if (name == "gloo") return gloo;
  if (name == "auto" && env.world_size == 1) return none;
  if (shm_fits) return shm;
  return nccl_fits ? nccl : gloo;
}

// For "localhost" or a loopback address, rank 0 serves only that. Otherwise it serves every
// interface.
Fd listen_for_ranks(const std::string& address, int port) {
  const bool is_local = address == "localhost" || is_loopback(address);
  const auto hosts = is_local ? resolve_host(address) : std::vector<std::string>{""};
  for (const auto& host : hosts) {
    if (Fd socket = listen_socket({host, port})) return socket;
  }
  throw Error(
      fmt::format("rank 0 cannot listen on {}:{}: {}", address, port, std::strerror(errno)));
}

void wait_for_listener(const std::string& address, int port, std::chrono::seconds timeout) {
  try {
    connect_patiently({address, port}, timeout);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot reach rank 0 at {}:{} after {} s (trainer.timeout): {}",
                            address, port, timeout.count(), error.what()));
  }
}

c10::intrusive_ptr<c10d::Store> open_store(const RankEnv& env, std::chrono::seconds timeout) {
  c10d::TCPStoreOptions options;
  options.port = static_cast<std::uint16_t>(env.master_port);
  options.isServer = env.rank == 0 && !env.launcher_hosts_store;
  options.waitWorkers = false;
  options.timeout = timeout;
  if (options.isServer) {
    options.masterListenFd = listen_for_ranks(env.master_address, env.master_port).release();
  } else {
    // The store would retry by itself, but after pauses longer than a small job.
    wait_for_listener(env.master_address, env.master_port, timeout);
  }
  // A launcher's store outlives an attempt, and its keys with it.
  return c10::make_intrusive<c10d::PrefixStore>(
      fmt::format("xrun-train/{}", env.launcher_hosts_store ? env.attempt : 0),
      c10::make_intrusive<c10d::TCPStore>(env.master_address, options));
}

std::unique_ptr<Group> connect_backend(BackendKind backend, const Rendezvous& rendezvous) {
  std::unique_ptr<Group> group;
  if (backend == BackendKind::nccl) group = connect_nccl(rendezvous);
  if (backend == BackendKind::shm) group = connect_shared_memory(rendezvous);
  if (!group) group = connect_gloo(rendezvous);
  group->barrier();  // rank 0 hosts the store, and so must not fail while another rank uses it
  return group;
}

}  // namespace

std::vector<double> Group::sum_numbers(std::vector<double> numbers) {
  on_host_memory(numbers.data(), numbers.size(), device_,
                 [this](const at::Tensor& tensor) { sum(tensor); });
  return numbers;
}

config::Value Group::broadcast_value(const config::Value& value) {
  auto text = config::to_yaml(config::Value(config::Value::Map{{"value", value}}));
  const auto size = sum_numbers({rank_ == 0 ? static_cast<double>(text.size()) : 0}).front();
  text.resize(static_cast<std::size_t>(size));
  on_host_memory(reinterpret_cast<std::uint8_t*>(text.data()), text.size(), device_,
                 [this](const at::Tensor& tensor) { broadcast(tensor); });
  return config::parse_yaml(text, "rank 0's message").at("value");
}

bool Group::all_agree(const config::Value& value) {
  return sum_numbers({broadcast_value(value) == value ? 0.0 : 1.0}).front() == 0;
}

std::unique_ptr<Group> connect(const Settings& trainer, const RankEnv& env, at::Device device) {
  const auto backend = choose_backend(trainer, env, device);
  const std::chrono::seconds timeout(trainer.integer("timeout", 1));
  if (backend == BackendKind::none) return std::make_unique<LoneGroup>(device);
  // The store logs each failure as a warning with a stack trace, and then throws it as well.
  constexpr int errors_only = 2;
  const int log_level = FLAGS_caffe2_log_level;
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = errors_only;
  try {
    auto group = connect_backend(
        backend, {open_store(env, timeout), env.rank, env.world_size, device, timeout});
    FLAGS_caffe2_log_level = log_level;
    return group;
  } catch (const c10::DistBackendError&) {
    throw;
  } catch (const c10::DistError& error) {
    throw Error(fmt::format("rank {} lost its peer while they met: {}", env.rank,
                            error.what_without_backtrace()));
  }
}

}  // namespace xrun::trainer
