#pragma once

#include "xrun/config/resolve.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::runner {

// The composition with what Hydra would know in the script's job, for xrun's own resolving.
config::Composition as_script_sees_it(config::Composition composition,
                                      const job::HydraScript& script, int index);

// What becomes JobSpec::hydra_input. `resolver` belongs to `composition`. The worker adds what
// depends on the rank and the node: see launchers/node/hydra_rank.hpp.
config::Value hydra_input(const job::HydraScript& script, const config::Composition& composition,
                          config::Resolver& resolver);

}  // namespace xrun::runner
