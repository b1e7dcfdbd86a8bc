#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xrun/launchers/registry.hpp"

namespace xrun::launchers {

// Throws the UsageError for a setting that is not what it must be, such as "a whole number".
[[noreturn]] void refuse_setting(std::string_view key, const config::Value& value,
                                 std::string_view wanted);

// A setting's value. `key` is its whole name, for errors.
int whole_setting(std::string_view key, const config::Value& value, int least);
bool flag_setting(std::string_view key, const config::Value& value);
// Any scalar, as literal text.
std::string text_setting(std::string_view key, const config::Value& value);
Seconds duration_setting(std::string_view key, const config::Value& value);

// The keys that every launcher has.
std::vector<std::string> shared_setting_names();

// Fills in a spec from the frozen node `xrun.launcher`, and has the launcher prepare it. A null
// value counts as not given. A key that no launcher knows is an error; another one's is ignored.
void apply_settings(const config::Value& settings, const LauncherKind& kind, Launcher& launcher,
                    job::JobSpec& spec);

}  // namespace xrun::launchers
