#include "launchers/kubernetes/pod.hpp"

#include "cli/commands/commands.hpp"
#include "launchers/kubernetes/errands.hpp"
#include "xrun/error.hpp"

namespace xrun::cli {

int pod_command(Arguments& arguments) {
  using namespace launchers::kubernetes;
  std::string action;
  std::vector<std::string> offsets;
  std::string spec;
  std::string endpoint;
  std::string dir;
  int first = 0;
  int index = 0;
  bool with_trainer = false;
  arguments.option("ACTION", action, "node, kill, replay, pack, idle or install");
  arguments.option("OFFSETS", offsets, "FILE=OFFSET: where a replay starts");
  arguments.option("--spec", spec, "The job's spec");
  arguments.option("--endpoint", endpoint, "The name of node 0");
  arguments.option("--first", first, "The rank of the first node of this pod's kind");
  arguments.option("--index", index, "This pod's number among its kind");
  arguments.option("--dir", dir, "The folder to read, or to install into");
  arguments.flag("--trainer", with_trainer, "Install the trainer too, if it is here");
  if (!arguments.parse()) return exit_success;
  if (action == "node") return run_pod(spec, endpoint, first + index);
  if (action == "idle") {
    idle_while_used();
  } else if (action == "kill") {
    kill_ranks();
  } else if (action == "replay" && !dir.empty()) {
    replay_files({dir}, offsets);
  } else if (action == "pack" && !dir.empty()) {
    send_directory({dir});
  } else if (action == "install" && !dir.empty()) {
    install_into(dir, with_trainer);
  } else {
    throw UsageError("'xrun pod' is for the Kubernetes launcher. Is its xrun of the same version?");
  }
  return exit_success;
}

}  // namespace xrun::cli
