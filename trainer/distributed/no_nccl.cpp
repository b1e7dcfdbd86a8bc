#include "trainer/distributed/backends.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {

bool has_nccl() { return false; }

std::unique_ptr<Group> connect_nccl(const Rendezvous& /*rendezvous*/) {
  throw UsageError(
      "this trainer was built against a libtorch without NCCL; use trainer.backend=gloo");
}

}  // namespace xrun::trainer
