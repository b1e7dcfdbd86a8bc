#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/composer.hpp"
#include "xrun/config/value.hpp"

namespace xrun::config {

class Evaluator;

// What a job's interpolations see beside its config and the environment.
struct JobFacts {
  std::chrono::system_clock::time_point now = std::chrono::system_clock::now();
  std::filesystem::path output_dir;   // empty when there is no job, as in `xrun config`
  std::optional<std::size_t> number;  // the job's index in its sweep
  bool multirun = false;
};

// Resolves the interpolations of one job, which must outlive it.
//
// A frozen value is one that can be stored: it is resolved, except that `${xrun:NAME}` and reads
// of secret variables stay as interpolations, and a literal `${` is escaped. thaw() finishes it.
class Resolver {
 public:
  Resolver(const Composition& composition, JobFacts facts);
  ~Resolver();

  // The config with nothing left to resolve, secrets included.
  Value resolved_config();
  Value resolved_xrun();
  // An interpolation that needs a running job keeps its text.
  Value resolved_hydra();

  Value frozen_config();
  Value frozen_xrun();
  // A string that may hold interpolations of the config, such as a program's argument.
  std::string frozen_text(std::string_view text);

  // Like frozen_config(), but a value that cannot be resolved becomes its own text, frozen.
  Value frozen_config_where_possible();
  // `node` with only `${now:}` and `${hydra:job.override_dirname}` replaced, for a script that
  // resolves the rest itself.
  Value with_time_settled(const Value& node);

  // Whether an environment variable is a secret, by its name or by `xrun.secrets`.
  bool is_secret(const std::string& variable);

  // What `oc.deprecated` has said so far.
  std::vector<std::string> notices() const;

 private:
  Evaluator& evaluator(bool defer_secrets);

  const Composition& composition_;
  JobFacts facts_;
  std::unique_ptr<Evaluator> freezing_;  // both are made on first use
  std::unique_ptr<Evaluator> revealing_;
};

// The values of `${xrun:NAME}`.
using WorkerFacts = std::map<std::string, Value, std::less<>>;

// A frozen value with the rest resolved, from `facts` and this process's environment.
Value thaw(const Value& frozen, const WorkerFacts& facts);
std::string thaw_text(std::string_view frozen, const WorkerFacts& facts);

// The frozen form of literal text.
std::string escape_interpolations(std::string_view text);

}  // namespace xrun::config
