#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace xrun::job {

// A value as a program logged it, or news about earlier ones. series_set.hpp says how these become
// series. The texts are valid during the call only.
struct MetricPoint {
  enum class Kind {
    value,
    purge,   // what the writer has logged from `step` on no longer counts
    forget,  // the writer's points, or all if it is empty, will come again from the start
    notice,  // `key` is a notice that a pod has sent along with its metrics
  };

  std::string_view key;
  std::optional<std::int64_t> step;
  double value = 0;
  int restarts = 0;  // rises with each attempt of the job
  // The folder of the log and then its format, such as "fold0/csv". A later attempt's new folder
  // goes by the name of the one that it continues.
  std::string_view writer;
  Kind kind = Kind::value;
  int unnoted_restarts = 0;  // how many restarts lie among this log's points, in unknown places
  double time = NAN;         // in seconds, if the log tells when it was written
};

// These tell what the hardware did. They are no results, and no sign that a program is alive.
constexpr bool is_system_metric(std::string_view key) { return key.starts_with("system/"); }

using OnPoint = std::function<void(const MetricPoint&)>;

template <class Value>
using ByKey = std::map<std::string, Value, std::less<>>;

// Does what map[key] does, but copies the key only if it is new.
template <class Value>
Value& entry_of(ByKey<Value>& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map[std::string(key)];
}

}  // namespace xrun::job
