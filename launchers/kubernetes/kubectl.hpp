#pragma once

#include "launchers/builtin.hpp"
#include "launchers/probe.hpp"

namespace xrun::launchers::kubernetes {

inline constexpr Seconds usual_timeout{60};

// The cluster gave no answer, so asking again may help. Any other Error of kubectl's is a refusal.
class Unreachable : public Error {
 public:
  using Error::Error;
};

// One namespace of one cluster.
struct Kubectl {
  std::string context;
  std::string name_space;

  // Fills in what is empty from the user's kubeconfig, so that later changes to it have no effect.
  Kubectl pinned() const;
  // Does the same from the output of `kubectl config view --minify --output=json`.
  Kubectl pinned_by(const std::string& config_view) const;

  Words command(const Words& arguments) const;
  // The command that prints "yes" or "no" for a permission, such as {"get", "pods"}.
  Words can_i(Words permission) const;
  // Returns the output.
  std::string run(const Words& arguments, std::string_view input = {},
                  Seconds timeout = usual_timeout) const;

  auto operator<=>(const Kubectl&) const = default;
};

// A kubectl whose output is read as it comes. The destructor kills it.
class KubectlStream {
 public:
  KubectlStream(const Kubectl& kubectl, const Words& arguments);
  KubectlStream(const KubectlStream&) = delete;
  KubectlStream& operator=(const KubectlStream&) = delete;
  ~KubectlStream();

  int descriptor() const { return output_.get(); }
  // The next bytes, or none at the end. Throws if kubectl failed, or said nothing for too long.
  std::string read(Seconds timeout);

 private:
  Fd errors_;
  Fd output_;
  pid_t child_ = 0;  // 0 once it is reaped
};

// Checks for `xrun doctor` that the cluster answers and that the user has the permissions.
Finding probe(const config::Value& launcher, bool is_needed);

}  // namespace xrun::launchers::kubernetes
