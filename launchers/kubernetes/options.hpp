#pragma once

#include <map>
#include <string>
#include <vector>

#include "xrun/config/value.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::launchers::kubernetes {

// Where things are in a pod.
inline constexpr const char* spec_mount = "/xrun/job";
inline constexpr const char* runs_mount = "/xrun/runs";
inline constexpr const char* scratch_mount = "/xrun/tmp";
inline constexpr const char* tools_mount = "/xrun/tools";  // the copy out of launcher.xrun_image

enum class Kind { job, pytorchjob };

// This launcher's own settings, as literal text. docs/kubernetes.md gives their meaning.
struct Options {
  using Names = std::vector<std::string>;
  using Labels = std::map<std::string, std::string>;

  Kind kind = Kind::job;
  std::string context;
  std::string name_space;
  std::string image;
  std::string xrun = "xrun";
  std::string xrun_image;
  std::string claim;
  Names host_paths;
  std::string service_account;
  Labels node_selector;
  config::Value tolerations{config::Value::List()};
  Names image_pull_secrets;
  Labels labels;
  std::string queue;
  Seconds ttl{7 * 24 * 3600};
  config::Value pod{config::Value::Map()};
  config::Value container{config::Value::Map()};

  static Names keys();
  // Throws a UsageError.
  static Options parse(const config::Value& frozen);
  static Options of(const job::JobSpec& spec);
};

}  // namespace xrun::launchers::kubernetes
