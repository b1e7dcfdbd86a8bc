#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>

#include "base/process.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/pod.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "launchers/kubernetes/tar.hpp"
#include "node/program.hpp"

namespace xrun::launchers::kubernetes {
namespace {

bool has_other_processes() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc"), [](const auto& entry) {
    const auto pid = parse_index(entry.path().filename().string());
    return pid && *pid != 1 && std::cmp_not_equal(*pid, ::getpid());
  });
}

// Writes the frames of a job's files to stdout. `offsets` says where to start, as FILE=OFFSET.
void replay_files(const job::JobDir& dir, std::span<const std::string> offsets) {
  Offsets sent;
  for (const std::string& entry : offsets) {
    const auto parts = split(entry, '=');
    const auto offset = parse_index(parts.back());
    if (parts.size() != 2 || !offset) throw UsageError("'" + entry + "' is not FILE=OFFSET");
    sent[parts.front()] = *offset;
  }
  Sender(dir, std::move(sent), write_to_stdout).send_news();
}

// Makes the pod that this runs in kill its ranks, with no grace.
void kill_ranks() {
  // Outside a pod, process 1 is somebody else.
  const std::string first = read_file("/proc/1/cmdline").value_or("");
  const auto words = split(first, '\0');
  if (words.size() < 3 || words[1] != "pod" || words[2] != "node") {
    throw Error("this is not the pod of a job");
  }
  if (::kill(1, SIGQUIT) != 0) throw_system_error("signal the pod's first process");
}

// Process 1 of a reader pod. It returns once no other process has run in the pod for a while.
void idle_while_used() {
  constexpr int most_idle_seconds = 120;
  EventLoop loop;
  int idle_seconds = 0;
  bool is_stopped = false;
  const auto stop = loop.on_signal(SIGTERM, [&] { is_stopped = true; });
  const auto tick =
      loop.every(Seconds(1), [&] { idle_seconds = has_other_processes() ? 0 : idle_seconds + 1; });
  loop.run_until([&] { return is_stopped || idle_seconds > most_idle_seconds; });
}

// Copies this xrun and its libraries into the folder's bin/ and lib/.
void install_into(const Path& folder, bool with_trainer) {
  namespace fs = std::filesystem;
  // Each program has its libraries in a folder of its own name, and the image's others stay.
  const auto install = [&](const Path& program, const char* name) {
    const Path libraries = program.parent_path().parent_path() / "lib" / name;
    for (const char* part : {"bin", "lib"}) {
      fs::create_directories(folder / part);
      fs::remove_all(folder / part / name);  // an init container may be run twice
    }
    fs::copy_file(program, folder / "bin" / name);
    if (!fs::exists(libraries)) return;
    fs::copy(libraries, folder / "lib" / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  };
  install(own_executable(), "xrun");
  if (const auto trainer = with_trainer ? node::find_trainer() : std::nullopt)
    install(fs::canonical(*trainer), job::trainer_program);
}

int run_action(const Words& words) {
  const std::string& action = words.at(1);
  const std::string dir = option_in(words, "--dir");
  if (action == "node") {
    // --first is the rank of the first node of this pod's template, and --index counts from there.
    const int rank = number_in(words, "--first") + number_in(words, "--index");
    return run_pod(option_in(words, "--spec"), option_in(words, "--endpoint"), rank);
  }
  if (action == "idle") {
    idle_while_used();
  } else if (action == "kill") {
    kill_ranks();
  } else if (action == "replay" && !dir.empty()) {
    replay_files({dir}, std::span(words).subspan(4));  // after "pod replay --dir DIR"
  } else if (action == "pack" && !dir.empty()) {
    write_tar({dir}, STDOUT_FILENO);
  } else if (action == "install" && !dir.empty()) {
    install_into(dir, std::ranges::count(words, "--trainer") > 0);
  } else {
    throw UsageError("'xrun pod' is for the Kubernetes launcher. Is its xrun of the same version?");
  }
  return 0;
}

}  // namespace

void write_to_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    throw_system_error("write to standard output");
  }
}

HelperCommand pod_command() {
  return {"pod", {"node", "kill", "replay", "pack", "idle", "install"}, run_action};
}

}  // namespace xrun::launchers::kubernetes
