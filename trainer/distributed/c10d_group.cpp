#include <fmt/format.h>

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "trainer/distributed/backends.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

class C10dGroup final : public Group {
 public:
  C10dGroup(c10::intrusive_ptr<c10d::Backend> collectives, const Rendezvous& rendezvous)
      : Group(collectives->getBackendName(), rendezvous.rank, rendezvous.size, rendezvous.device),
        collectives_(std::move(collectives)) {}

  void begin_sum(const at::Tensor& tensor) override {
    std::vector tensors{tensor};
    begun_.push_back(collectives_->allreduce(tensors));
  }

  void sum(const at::Tensor& tensor) override {
    begin_sum(tensor);
    wait();
  }

  void broadcast(const at::Tensor& tensor) override {
    std::vector tensors{tensor};
    begun_.push_back(collectives_->broadcast(tensors));
    wait();
  }

  void close() override {
    Group::close();
    collectives_->shutdown();
  }

 private:
  void wait() {
    try {
      for (const auto& work : std::exchange(begun_, {})) work->wait();
    } catch (const std::exception& error) {
      throw Error(fmt::format("rank {} lost its peer: {}", rank(), error.what()));
    }
  }

  c10::intrusive_ptr<c10d::Backend> collectives_;
  std::vector<c10::intrusive_ptr<c10d::Work>> begun_;
};

}  // namespace

std::unique_ptr<Group> make_c10d_group(c10::intrusive_ptr<c10d::Backend> backend,
                                       const Rendezvous& rendezvous) {
  return std::make_unique<C10dGroup>(std::move(backend), rendezvous);
}

std::unique_ptr<Group> connect_gloo(const Rendezvous& rendezvous) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(rendezvous.timeout);
  for (const auto& name : split(environment_variable("GLOO_SOCKET_IFNAME"), ',')) {
    if (!name.empty()) options->devices.push_back(Gloo::createDeviceForInterface(name));
  }
  if (options->devices.empty()) options->devices.push_back(Gloo::createDefaultDevice());
  return make_c10d_group(c10::make_intrusive<Gloo>(rendezvous.store, rendezvous.rank,
                                                   rendezvous.size, std::move(options)),
                         rendezvous);
}

}  // namespace xrun::trainer
