#include "trainer/supervision.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>

namespace xrun::trainer {
namespace {

std::atomic<bool> stops_are_deferred = false;
std::atomic<bool> stop_arrived = false;
std::atomic<const char*> sign_of_failure = "";
int heartbeat_file = -1;
std::atomic<std::int64_t> second_of_last_beat = -1;

void on_stop_signal(int /*signal*/) {
  const int interrupted_error = errno;
  if (!stops_are_deferred || access(sign_of_failure, F_OK) == 0) _exit(kStoppedStatus);
  errno = interrupted_error;
  stop_arrived = true;
}

}  // namespace

void exit_on_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGUSR2}) sigaction(signal, &action, nullptr);
}

void defer_stop_signals() { stops_are_deferred = true; }

bool stop_requested() { return stop_arrived; }

void stop_at_once_if_present(const std::filesystem::path& file) {
  static std::string name;
  name = file;
  sign_of_failure = name.c_str();
}

void start_heartbeat(const std::filesystem::path& file) {
  if (!file.empty()) heartbeat_file = open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  heartbeat();
}

void heartbeat() {
  if (heartbeat_file < 0) return;
  const auto second = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds(1);
  if (second_of_last_beat.exchange(second) != second) futimens(heartbeat_file, nullptr);
}

void notice(std::string_view message) { fmt::print(stderr, "xrun-train: {}\n", message); }

}  // namespace xrun::trainer
