#pragma once

#include <c10/core/Device.h>

#include <functional>

#include "trainer/rank_env.hpp"

// The start and end of a rank's process, shared by training and the doctor's check.
namespace xrun::trainer {

c10::Device choose_device(const RankEnv& env);

// Ends the process with the status that `work` returns, or with its error on one line. The caller
// owns whatever peers are connected to, so that a rank says why it failed before they see it go.
[[noreturn]] void run_rank(const std::function<int()>& work);

}  // namespace xrun::trainer
