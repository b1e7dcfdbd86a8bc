#pragma once

#include <filesystem>
#include <string_view>

// Stop signals, heartbeats and notices between a rank and its worker. Any thread may use them.
namespace xrun::trainer {

constexpr int kStoppedStatus = 143;

// From now on SIGTERM, SIGINT, SIGUSR1 and SIGUSR2 end the process with kStoppedStatus.
void exit_on_stop_signals();
// From now on those signals only make stop_requested() true, so that the caller can save first.
void defer_stop_signals();
bool stop_requested();

// Call once, before any other thread exists. An empty path turns the heartbeat off.
void start_heartbeat(const std::filesystem::path& file);
// Says that this rank makes progress. Cheap enough to call for every sample.
void heartbeat();

// Prints one line on standard error.
void notice(std::string_view message);

}  // namespace xrun::trainer
