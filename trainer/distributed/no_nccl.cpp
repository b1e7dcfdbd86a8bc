#include "config/error.hpp"
#include "trainer/distributed/backends.hpp"

namespace xrun::trainer {

std::unique_ptr<Group> connect_nccl(const Meeting& /*meeting*/) {
  throw UsageError(
      "this trainer was built against a libtorch without NCCL; use trainer.backend=gloo");
}

}  // namespace xrun::trainer
