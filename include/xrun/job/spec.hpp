#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/types.hpp"

namespace xrun::job {

// The settings that every launcher shares. docs/running.md gives their meaning.
// A duration or amount of 0 means no limit.
struct Resources {
  int nodes = 1;
  int min_nodes = 1;
  int procs_per_node = 1;
  double gpus_per_proc = 0;
  std::optional<int> cpus_per_proc;
  std::uint64_t memory = 0;  // bytes a node
  Seconds time{0};
  Seconds grace{30};
  Seconds join_timeout{600};
  Seconds hang_timeout{0};
  int parallel = 0;
  int max_restarts = 0;
  std::string network;
  std::map<std::string, std::string> env;  // frozen text
  std::string workdir;                     // empty: wherever the supervisor starts
  bool rank_env = true;

  int world_size() const { return nodes * procs_per_node; }
  bool elastic() const { return min_nodes < nodes; }
  // How many ranks share one GPU: 1 unless gpus_per_proc is a fraction.
  int ranks_per_gpu() const;
  int gpus_per_node() const;
};

// How the nodes of a job find each other.
struct Meeting {
  std::string endpoint;    // HOST[:PORT] of node 0, if it is known at submission
  std::string rendezvous;  // etcd://HOST:PORT, or empty
  std::string token_file;
  // The launcher starts a lost node again, so the others wait for it and no restart is used up.
  bool nodes_are_replaced = false;
};

// The code that a job was submitted from.
struct Code {
  std::string commit;  // empty outside a git checkout
  bool dirty = false;  // the sweep's directory then holds the diff
};

// How a `@hydra.main` script gets its config.
struct HydraScript {
  std::string mode;  // "config" or "overrides"; empty for any other program
  std::string name;  // what Hydra calls the job; empty if the script was not found
  // The values of Hydra's flags, or empty. A relative folder starts from the working directory.
  std::string config_path;
  std::string config_name;
  std::string config_dir;

  explicit operator bool() const { return !mode.empty(); }
  bool composes() const { return mode == "overrides"; }
};

// Takes the place of the spec's fields of these names, from the second attempt on.
struct Restart {
  std::string config;
  std::vector<std::string> command;
  std::string hydra_input;
};

// What the job was made from, for `xrun rerun`. No worker reads it.
struct Recipe {
  std::string kind;                  // "train", "run" or "app"
  std::string composition;           // YAML: the nodes config, hydra and xrun, unresolved
  std::vector<std::string> command;  // as it was typed
  std::string cwd;
  HydraScript hydra;
  std::vector<std::string> on_restart;
};

// All that there is to know about a job, settled at submission and never changed.
// "Frozen" is explained in xrun/config/resolve.hpp.
struct JobSpec {
  std::string id;
  std::string sweep;
  int index = 0;
  std::string dir;  // absolute, as rank 0 sees it
  std::string xrun_version;
  std::string xrun;         // the xrun program that the launcher starts
  std::string fingerprint;  // the same for jobs with the same config, command, shape and code

  std::vector<std::string> overrides;
  std::vector<std::string> swept;    // the overrides that differ within the sweep
  std::string config;                // frozen YAML
  std::vector<std::string> command;  // frozen text
  HydraScript hydra;
  // YAML whose interpolations are the script's to resolve: its primary config, or its overrides.
  std::string hydra_input;
  std::optional<Restart> restart;

  std::string launcher;
  std::string launcher_options;  // frozen YAML: the keys that only this launcher has
  Resources resources;
  bool scheduler_limits_time = false;  // so the supervisor does not
  Meeting meeting;
  Code code;
  Recipe recipe;

  // Whether its processes are children of the driver, and so end with it.
  bool is_local() const { return launcher == "local"; }
  // Whether its nodes should get the built-in trainer.
  bool uses_trainer() const;
  // SWEEP/INDEX
  std::string name() const { return sweep + "/" + std::to_string(index); }
};

// As a command, this is the built-in trainer, which a worker finds beside its own executable.
inline constexpr const char* trainer_program = "xrun-train";
// The command of xrun that is a rank of the doctor's job. Its first argument is a backend.
inline constexpr const char* all_reduce_word = "xrun-all-reduce";

std::string_view xrun_version();

std::string serialize(const JobSpec& spec);
// `source` names the text in errors. A format that is too new is refused.
JobSpec parse_spec(std::string_view text, const std::string& source);
JobSpec read_spec(const Path& file);

}  // namespace xrun::job
