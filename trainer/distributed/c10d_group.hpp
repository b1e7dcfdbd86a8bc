#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "trainer/distributed/backends.hpp"

namespace xrun::trainer {

// A group whose collectives are those of one of libtorch's backends.
std::unique_ptr<Group> make_c10d_group(c10::intrusive_ptr<c10d::Backend> backend,
                                       const Rendezvous& rendezvous);

}  // namespace xrun::trainer
