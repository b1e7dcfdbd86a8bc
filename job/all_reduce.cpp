#include "job/all_reduce.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::job {
namespace {

// A rank's element is the product of these two. They are small, so that the sum over the largest
// job is exact in a float, in any order.
int factor_of_rank(int rank) { return rank % 16 + 1; }
int factor_of_element(std::size_t index) { return static_cast<int>(index % 13) + 1; }

void check_sum(SummedArray& array, const AllReduceRank& self, std::size_t count) {
  std::vector<float> own(count);
  for (std::size_t i = 0; i < count; ++i)
    own[i] = static_cast<float>(factor_of_rank(self.rank) * factor_of_element(i));
  array.assign(std::move(own));
  array.sum();

  int all_ranks = 0;
  for (int rank = 0; rank < self.world_size; ++rank) all_ranks += factor_of_rank(rank);
  const std::vector<float> sums = array.numbers();
  for (std::size_t i = 0; i < count; ++i) {
    const auto expected = static_cast<float>(all_ranks * factor_of_element(i));
    if (sums.at(i) == expected) continue;
    throw Error(fmt::format("{} gave rank {} a wrong sum: element {} of {} is {}, and should be {}",
                            self.backend, self.rank, i, count, sums[i], expected));
  }
}

double median_seconds_of_sum(SummedArray& array, std::size_t count, std::size_t rounds) {
  array.assign(std::vector<float>(count));  // repeated sums of zeros cannot overflow
  array.sum();                              // this first sum synchronises the ranks
  std::vector<double> times(rounds);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    array.sum();
    time = Seconds(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[rounds / 2];
}

// The doctor holds its sweep's lock while this runs. Returns null if the sweep is not seen here.
config::Value sees_drivers_lock() {
  const SweepDir sweep{Path(environment_variable("XRUN_OUTPUT_DIR")).parent_path()};
  return size_of(sweep.manifest()) > 0 ? config::Value(is_locked(sweep.lock())) : config::Value();
}

}  // namespace

std::string check_all_reduce(SummedArray& array, const AllReduceRank& self) {
  constexpr std::size_t many = all_reduce_bytes / sizeof(float);
  check_sum(array, self, 1);
  check_sum(array, self, many);
  const double latency = median_seconds_of_sum(array, 1, 101);
  const double bandwidth = all_reduce_bytes / median_seconds_of_sum(array, many, 5);
  return config::to_json(config::Value(config::Value::Map{{"backend", self.backend},
                                                          {"device", self.device},
                                                          {"latency_seconds", latency},
                                                          {"bytes_per_second", bandwidth},
                                                          {"sees_lock", sees_drivers_lock()}})) +
         '\n';
}

}  // namespace xrun::job
