#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "results/curves/view.hpp"

namespace xrun::web {

// Keeps the curves that were last asked for, so that a zoom or an update reads only what is new.
// Its memory is bounded, and any threads may use it side by side.
class CurveCache {
 public:
  // `started` is the time of the run's start.
  std::vector<results::CurveLine> lines(const Path& run_dir, double started,
                                        const results::CurveView& view);

 private:
  struct Entry {
    std::string key;
    results::CurveReader reader;
    std::mutex mutex;                   // guards the reader
    std::atomic<std::size_t> size = 0;  // in points
  };

  std::shared_ptr<Entry> find(const Path& run_dir, double started, const results::CurveView& view);

  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // the most recently used first
};

}  // namespace xrun::web
