#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands/run_options.hpp"
#include "results/curves/curve.hpp"

namespace xrun::cli {

// The curves that `xrun metrics` and Python's xrun.metrics() give.
class CurveSelection {
 public:
  using OnStretch = std::function<void(const std::string& run, const std::string& metric,
                                       std::span<const results::CurvePoint>)>;

  // `names` are RUNs. No metrics stand for all. One that none of the runs has is a UsageError.
  CurveSelection(RunOptions& options, const std::vector<std::string>& names,
                 const std::vector<std::string>& metrics);

  const std::vector<results::Run>& runs() const { return runs_; }
  const std::vector<std::string>& metrics() const { return metrics_; }

  // Passes the curves on, run by run. Then it says on stderr which were means, and what the runs'
  // notices are.
  void stream(const OnStretch& on_stretch) const;

 private:
  std::vector<results::Run> runs_;
  std::vector<std::string> metrics_;
};

}  // namespace xrun::cli
