#include "launchers/kubernetes/errands.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/process.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/parcel.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "node/program.hpp"
#include "xrun/error.hpp"
#include "xrun/event_loop.hpp"

namespace xrun::launchers::kubernetes {
namespace {

bool has_company() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc"), [](const auto& entry) {
    const auto pid = parse_index(entry.path().filename().string());
    return pid && *pid != 1 && std::cmp_not_equal(*pid, ::getpid());
  });
}

}  // namespace

void write_to_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    throw_system_error("write to standard output");
  }
}

void replay_files(const job::JobDir& dir, const std::vector<std::string>& offsets) {
  Offsets sent;
  for (const std::string& entry : offsets) {
    const auto parts = split(entry, '=');
    const auto offset = parse_index(parts.back());
    if (parts.size() != 2 || !offset) throw UsageError("'" + entry + "' is not FILE=OFFSET");
    sent[parts.front()] = *offset;
  }
  Sender(dir, std::move(sent), write_to_stdout).send_news();
}

void send_directory(const job::JobDir& dir) { pack(dir, write_to_stdout); }

void kill_ranks() {
  // Outside a pod, process 1 is somebody else.
  const std::string first = read_file("/proc/1/cmdline").value_or("");
  const auto words = split(first, '\0');
  if (words.size() < 3 || words[1] != "pod" || words[2] != "node") {
    throw Error("this is not the pod of a job");
  }
  if (::kill(1, SIGQUIT) != 0) throw_system_error("signal the pod's first process");
}

void idle_while_used() {
  constexpr int most_idle_seconds = 120;
  EventLoop loop;
  int idle_seconds = 0;
  bool is_stopped = false;
  const auto stop = loop.on_signal(SIGTERM, [&] { is_stopped = true; });
  const auto tick =
      loop.every(Seconds(1), [&] { idle_seconds = has_company() ? 0 : idle_seconds + 1; });
  loop.run_until([&] { return is_stopped || idle_seconds > most_idle_seconds; });
}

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

}  // namespace xrun::launchers::kubernetes
