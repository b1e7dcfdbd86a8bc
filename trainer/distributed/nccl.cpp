#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "trainer/distributed/c10d_group.hpp"

namespace xrun::trainer {

bool has_nccl() { return true; }

std::unique_ptr<Group> connect_nccl(const Meeting& meeting) {
  using Nccl = c10d::ProcessGroupNCCL;
  // On a stream of high priority, a bucket leaves while the backward pass fills the GPU.
  auto options = Nccl::Options::create(/*is_high_priority_stream=*/true);
  options->timeout = meeting.timeout;
  auto nccl = c10::make_intrusive<Nccl>(meeting.store, meeting.rank, meeting.size, options);
  nccl->setBoundDeviceId(meeting.device);
  nccl->eagerConnectSingleDevice(meeting.device);
  return make_c10d_group(std::move(nccl), meeting);
}

}  // namespace xrun::trainer
