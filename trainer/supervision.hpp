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
// From now on they end the process after all, if this file exists. It says that a peer is gone, for
// which a GPU would wait in a collective for ever.
void stop_at_once_if_present(const std::filesystem::path& file);

// Call once, before any other thread exists. An empty path turns the heartbeat off.
void start_heartbeat(const std::filesystem::path& file);
// Says that this rank makes progress. Cheap enough to call for every sample.
void heartbeat();

// Prints one line on standard error.
void notice(std::string_view message);

}  // namespace xrun::trainer
