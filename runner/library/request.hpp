#pragma once

#include "xrun/config/composer.hpp"

// What the drivers of xrun::launch and of Python's xrun.launch() share.
namespace xrun::runner {

// Composes the job that a request asks for with its `launcher`, `settings`, `config` and `root`.
config::Composition composition_of_launch(const config::Value& request);

// Whether the caller has closed its socket, or died.
bool caller_has_left(int socket);

}  // namespace xrun::runner
