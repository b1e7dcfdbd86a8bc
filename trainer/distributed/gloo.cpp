#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "trainer/distributed/c10d_group.hpp"

namespace xrun::trainer {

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
