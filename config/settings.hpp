#pragma once

// The rules of the `hydra` and `xrun` nodes. Each `root` is a config that still holds both.

#include <string>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

// Refuses keys that Hydra's schema lacks. `schema` is the built-in `hydra` node.
void check_hydra_keys(const Value& root, const Value& schema);
// Refuses values of the wrong type, and converts the others as OmegaConf would.
void check_hydra_types(Value& root);
// Sets hydra.overrides and hydra.job.override_dirname.
void record_overrides(Value& root, const std::vector<Override>& overrides);
// Returns a notice for each Hydra setting that would move or launch jobs, and that xrun ignores.
std::vector<Notice> unhonoured_settings(const Value& hydra);

// Whether an override's key needs no '+', since xrun does not know all that is valid there.
bool is_open_key(const Override& override, const Value& root);

// Returns "launcher" or "sweeper" if the override starts with that word, or else "".
std::string short_form(const Override& override);
// Rewrites `launcher=x` as `xrun/launcher=x`, and `launcher.k=v` as `xrun.launcher.k=v`.
void spell_out(Override& override);

}  // namespace xrun::config
