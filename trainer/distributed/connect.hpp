#pragma once

#include <memory>

#include "trainer/distributed/group.hpp"
#include "trainer/rank_env.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// Joins the other ranks, through the backend that the config's `trainer` section asks for.
std::unique_ptr<Group> connect(const Settings& trainer, const RankEnv& env, at::Device device);

}  // namespace xrun::trainer
