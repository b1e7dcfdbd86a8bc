#pragma once

// The first argument with which xrun starts a program that is built on the library.
namespace xrun::runner {

inline constexpr const char* task_word = "xrun-task";      // a rank of xrun::main
inline constexpr const char* call_word = "xrun-call";      // a rank of xrun::launch
inline constexpr const char* launch_word = "xrun-launch";  // the driver of one xrun::launch
// This one comes before a command that xrun leaves running in the background.
inline constexpr const char* background_word = "xrun-background";

}  // namespace xrun::runner
