#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "trainer/distributed/backends.hpp"

namespace xrun::trainer {

bool has_nccl() { return true; }

std::unique_ptr<Group> connect_nccl(const Rendezvous& rendezvous) {
  using Nccl = c10d::ProcessGroupNCCL;
  // On a stream of high priority, a bucket leaves while the backward pass fills the GPU.
  auto options = Nccl::Options::create(/*is_high_priority_stream=*/true);
  options->timeout = rendezvous.timeout;
  auto nccl =
      c10::make_intrusive<Nccl>(rendezvous.store, rendezvous.rank, rendezvous.size, options);
  nccl->setBoundDeviceId(rendezvous.device);
  nccl->eagerConnectSingleDevice(rendezvous.device);
  return make_c10d_group(std::move(nccl), rendezvous);
}

}  // namespace xrun::trainer
