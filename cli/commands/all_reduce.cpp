#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/doctor/tcp_ring.hpp"
#include "node/program.hpp"
#include "xrun/error.hpp"
#include "xrun/rank.hpp"

namespace xrun::cli {
namespace {

[[noreturn]] void become_trainer(const Path& trainer, const std::string& backend) {
  ::execl(trainer.c_str(), trainer.c_str(), "--all-reduce", backend.c_str(), nullptr);
  throw_system_error("start " + trainer.string());
}

}  // namespace

// One rank of the doctor's job.
int all_reduce_command(Arguments& arguments) {
  std::string backend = "auto";
  bool may_use_tcp = false;
  arguments.option("BACKEND", backend, "tcp, or a value of trainer.backend");
  arguments.flag("--or-tcp", may_use_tcp, "Use tcp if this node has no trainer");
  if (!arguments.parse()) return exit_success;
  if (backend != "tcp") {
    if (const auto trainer = node::find_trainer()) become_trainer(*trainer, backend);
    if (!may_use_tcp) throw Error(node::missing_trainer_advice());
  }
  const Rank own = Rank::current();
  doctor::TcpRing ring(own.rank, own.world_size, {own.master_address, own.master_port},
                       environment_variable("XRUN_RUN_ID"));
  write_atomically(environment_variable("XRUN_REPORT"),
                   job::check_all_reduce(ring, {own.rank, own.world_size, "tcp", "cpu"}));
  return exit_success;
}

}  // namespace xrun::cli
