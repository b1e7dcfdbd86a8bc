#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

// The all-reduce check that each rank of `xrun doctor`'s job runs. It works with any backend.
namespace xrun::job {

// How long a rank waits for another.
inline constexpr std::chrono::seconds all_reduce_patience{120};
// The size of the array by which bandwidth is measured.
inline constexpr std::size_t all_reduce_bytes = std::size_t{32} << 20;

// One rank's array, on whatever device the backend works on.
class SummedArray {
 public:
  virtual ~SummedArray() = default;
  virtual void assign(std::vector<float> numbers) = 0;
  // Replaces the array with its sum over all ranks, and returns when that is done.
  virtual void sum() = 0;
  virtual std::vector<float> numbers() = 0;
};

struct AllReduceRank {
  int rank = 0;
  int world_size = 1;
  std::string backend;
  std::string device;
};

// Checks and times the sum of one number and that of a large array, and returns the text for
// XRUN_REPORT. Throws an Error if any element of a sum is wrong.
std::string check_all_reduce(SummedArray& array, const AllReduceRank& self);

}  // namespace xrun::job
