#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "config/value.hpp"

namespace xrun::config {

// Where configs are found.
struct Tree {
  std::filesystem::path path = "conf";
  std::string name = "config";
  std::vector<std::filesystem::path> extra_dirs;
  // The trainer's built-in configs follow `path`. Those under xrun/ are always there.
  bool with_builtin = false;
  // A missing primary config counts as an empty one.
  bool optional = false;
};

// One job's config, merged but not resolved.
struct Composition {
  Value config;  // without the two nodes below
  Value hydra;   // with runtime.choices, overrides.task and job.override_dirname filled in
  Value xrun;    // launcher.name and sweeper.name are always set
  // The job's single-valued overrides, each of which parses again to the same value.
  std::vector<std::string> overrides;
};

// The jobs that a command line stands for.
class Sweep {
 public:
  bool multirun() const;
  std::size_t size() const;
  // The single-valued overrides of one job.
  std::vector<std::string> overrides(std::size_t index) const;
  // Those of them that come from a sweep.
  std::vector<std::string> swept(std::size_t index) const;
};

// Composes configs as Hydra does. It reads each file once. Not thread-safe.
// All errors are UsageErrors.
class Composer {
 public:
  explicit Composer(Tree tree);
  ~Composer();

  // `hydra.mode: MULTIRUN` in the config has the effect of `multirun`.
  Sweep expand(const std::vector<std::string>& overrides, bool multirun);
  Composition compose(const std::vector<std::string>& overrides);

  // What the user should be told once, gathered since the last call.
  std::vector<std::string> take_notices();
};

// Applies value overrides to a composition that was stored, with no tree at hand.
void apply_overrides(Composition& composition, const std::vector<std::string>& overrides);

// Whether an override belongs to the `xrun` or the `hydra` node, once short forms are spelt out.
bool is_xrun_override(const std::string& override);
bool is_hydra_override(const std::string& override);

}  // namespace xrun::config
