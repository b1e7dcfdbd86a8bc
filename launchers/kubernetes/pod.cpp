#include "launchers/kubernetes/pod.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "base/text.hpp"
#include "launchers/kubernetes/archive.hpp"
#include "launchers/kubernetes/driver_pod.hpp"
#include "launchers/kubernetes/stream.hpp"
#include "node/program.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;

bool has_other_processes() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc"), [](const auto& entry) {
    const auto pid = parse_index(entry.path().filename().string());
    return pid && *pid != 1 && std::cmp_not_equal(*pid, ::getpid());
  });
}

// Writes the frames of a job's files to stdout. `offsets` says where to start, as FILE=OFFSET. For
// a pack, `dir` is the sweep's, and each is INDEX@FILE=OFFSET.
void replay_files(const Path& dir, std::span<const std::string> offsets) {
  std::map<std::optional<int>, Offsets> sent;
  for (const std::string& entry : offsets) {
    const auto parts = split(entry, '=');
    const auto offset = parse_index(parts.back());
    if (parts.size() != 2 || !offset) throw UsageError("'" + entry + "' is not FILE=OFFSET");
    const auto name = split(parts.front(), '@');
    sent[name.size() == 1 ? std::nullopt : std::optional(std::stoi(name[0]))][name.back()] =
        *offset;
  }
  if (sent.empty()) sent[std::nullopt];
  for (const auto& [index, own] : sent) {
    const job::JobDir job = index ? job::SweepDir{dir}.job(*index) : job::JobDir{dir};
    Sender(job, own, write_to_stdout, index).send_updates();
  }
}

// Stores standard input, unless that is cut short.
void receive_file(const Path& file, std::size_t size) {
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, stdin) != size) throw Error("the upload was cut short");
  fs::create_directories(file.parent_path());
  write_atomically(file, bytes, 0600);
}

// Makes the pod that this runs in kill its ranks, with no grace.
void kill_ranks() {
  // Outside a pod, process 1 is somebody else.
  const std::string first = read_file("/proc/1/cmdline").value_or("");
  const auto words = split(first, '\0');
  if (words.size() < 3 || words[1] != "pod" || !is_among(words[2], "node work")) {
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
  if (action == "node") return run_node_pod(words);
  if (action == "work") return run_pack_pod(words);
  if (action == "drive" && !dir.empty()) return run_driver_pod({dir}, words);
  if (action == "idle") {
    idle_while_used();
  } else if (action == "kill") {
    kill_ranks();
  } else if (action == "replay" && !dir.empty()) {
    replay_files(dir, std::span(words).subspan(4));  // after "pod replay --dir DIR"
  } else if (action == "pack" && !dir.empty()) {
    write_job({dir}, STDOUT_FILENO);
  } else if (action == "cancel") {
    for (const int index : numbers_in(words, "--job"))
      files_of_pack(option_in(words, "--name"))
          .cancel(index, std::ranges::count(words, "--kill") > 0);
  } else if (action == "receive") {
    receive_file(option_in(words, "--file"), number_in(words, "--size"));
  } else if (action == "check") {
    check_driver_pod(words);
  } else if (action == "sweep" && !dir.empty()) {
    write_drivers_files({dir}, STDOUT_FILENO);
  } else if (action == "install" && !dir.empty()) {
    install_into(dir, std::ranges::count(words, "--trainer") > 0);
  } else {
    throw UsageError("'xrun pod' is for the Kubernetes launcher. Is its xrun of the same version?");
  }
  return 0;
}

}  // namespace

void write_job(const job::JobDir& dir, int descriptor) {
  if (!fs::exists(dir.manifest()))
    throw Error("the job has made no directory " + dir.path.string());
  const auto is_wanted = [&](const Path& name) {
    return name != dir.lease().filename() && !name.native().starts_with(MetricsSpool::file_prefix);
  };
  write_tar(entries_of(dir.path, is_wanted), descriptor);
}

HelperCommand pod_command() {
  return {"pod",
          {"node", "work", "drive", "kill", "replay", "pack", "cancel", "receive", "check", "sweep",
           "idle", "install"},
          run_action};
}

}  // namespace xrun::launchers::kubernetes
