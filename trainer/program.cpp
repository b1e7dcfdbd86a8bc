#include "xrun/trainer/program.hpp"

#include <c10/core/DeviceGuard.h>
#include <malloc.h>

#include <cstdlib>
#include <limits>

#include "base/files.hpp"
#include "trainer/distributed/connect.hpp"
#include "trainer/rank_process.hpp"
#include "trainer/supervision.hpp"
#include "trainer/trainer.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

// Every step frees and allocates the same large blocks. Left to itself, glibc gives them back to
// the kernel each time, and the next step pays a fault for every page.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

void write_report(const RankEnv& env, const Group& group, std::int64_t samples,
                  const std::string& hash) {
  if (env.report.empty()) return;
  const config::Value report(config::Value::Map{{"device", group.device().str()},
                                                {"backend", group.backend()},
                                                {"samples", samples},
                                                {"param_hash", hash}});
  write_atomically(env.report, config::to_json(report) + '\n');
}

int train(const Catalog& catalog, std::unique_ptr<Group>& group, std::optional<Trainer>& trainer) {
  const auto env = RankEnv::read();
  start_heartbeat(env.heartbeat);
  const Settings config(env.config);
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
  keep_freed_memory();
  std::unique_ptr<Group> group;
  std::optional<Trainer> trainer;
  run_rank([&] { return train(catalog, group, trainer); });
}

}  // namespace xrun::trainer
