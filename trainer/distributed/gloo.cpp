#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "trainer/distributed/c10d_group.hpp"

namespace xrun::trainer {

std::unique_ptr<Group> connect_gloo(const Meeting& meeting) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(meeting.timeout);
  for (const auto& name : split(environment_variable("GLOO_SOCKET_IFNAME"), ',')) {
    if (!name.empty()) options->devices.push_back(Gloo::createDeviceForInterface(name));
  }
  if (options->devices.empty()) options->devices.push_back(Gloo::createDefaultDevice());
  return make_c10d_group(
      c10::make_intrusive<Gloo>(meeting.store, meeting.rank, meeting.size, std::move(options)),
      meeting);
}

}  // namespace xrun::trainer
