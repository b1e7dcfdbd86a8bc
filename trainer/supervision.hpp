#pragma once

#include <filesystem>
#include <string_view>

// How a rank and whoever runs it hear from each other. All of it is for any thread.
namespace xrun::trainer {

constexpr int kStoppedStatus = 143;

// From now on SIGTERM, SIGINT, SIGUSR1 and SIGUSR2 end the process with kStoppedStatus.
void exit_on_stop_signals();
// From now on there is something to save, and those signals only make stop_requested() true.
void defer_stop_signals();
bool stop_requested();

// Call once, before any other thread exists. An empty path turns the heartbeat off.
void start_heartbeat(const std::filesystem::path& file);
// Says that this rank makes progress. Cheap enough to call for every sample.
void heartbeat();

// One line on standard error.
void notice(std::string_view message);

}  // namespace xrun::trainer
