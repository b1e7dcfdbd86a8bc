// Collectives that meet in a shared file. As with NCCL, a rank waits for ever for one that is gone.

#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <span>

#include "tests/cuda/stand_in.hpp"

namespace xrun::stand_in {
namespace {

constexpr int most_ranks = 8;
constexpr std::size_t most_bytes = 64 << 20;

struct Call {
  bool is_sum = false;
  std::size_t count = 0;
  ncclDataType_t type = ncclFloat;
  int root = 0;

  bool operator==(const Call&) const = default;
  std::size_t bytes() const {
    if (type == ncclInt8 || type == ncclUint8) return count;
    return count * (type == ncclDouble || type == ncclInt64 ? 8 : 4);
  }
  std::string text() const { return (is_sum ? "sums " : "broadcasts ") + std::to_string(count); }
};

// The file is sparse, and valid when it is all zeros.
struct Meeting {
  std::atomic<long> arrivals;
  std::array<Call, most_ranks> calls;
  std::array<std::array<char, most_bytes>, most_ranks> data;
};

class Communicator {
 public:
  Communicator(const char* path, int rank, int size) : rank_(rank), size_(size) {
    const int file = ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (size > most_ranks || ::ftruncate(file, sizeof(Meeting)) != 0) fail("the ranks cannot meet");
    meeting_ = static_cast<Meeting*>(
        ::mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    ::close(file);
    barrier();
    ::unlink(path);
  }

  ncclResult_t exchange(const Call& call, const void* from, void* to) {
    if (device_of(from) != device_ || device_of(to) != device_)
      fail("a collective's tensor is not on its communicator's device");
    if (call.bytes() > most_bytes) return ncclInvalidArgument;
    meeting_->calls[rank_] = call;
    std::memcpy(meeting_->data[rank_].data(), from, call.bytes());
    barrier();
    for (const Call& other : std::span(meeting_->calls).first(size_)) {
      if (other != call)
        fail("collectives differ: one rank " + call.text() + ", another " + other.text());
    }
    std::memcpy(to, meeting_->data[call.root].data(), call.bytes());
    if (call.is_sum && call.type == ncclFloat) add_others(static_cast<float*>(to), call.count);
    if (call.is_sum && call.type == ncclDouble) add_others(static_cast<double*>(to), call.count);
    barrier();
    return !call.is_sum || call.type == ncclFloat || call.type == ncclDouble ? ncclSuccess
                                                                             : ncclInvalidArgument;
  }

 private:
  template <class Number>
  void add_others(Number* totals, std::size_t count) const {
    for (int rank = 1; rank < size_; ++rank) {
      const auto* terms = reinterpret_cast<const Number*>(meeting_->data[rank].data());
      for (std::size_t i = 0; i < count; ++i) totals[i] += terms[i];
    }
  }

  void barrier() {
    awaited_ += size_;
    for (++meeting_->arrivals; meeting_->arrivals < awaited_;) ::usleep(200);
  }

  int rank_;
  int size_;
  int device_ = current_device();
  Meeting* meeting_;
  long awaited_ = 0;
};

Communicator& behind(ncclComm_t handle) { return *reinterpret_cast<Communicator*>(handle); }

}  // namespace

extern "C" {

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::string path = std::filesystem::temp_directory_path() / "nccl-XXXXXX";
  *id = {};
  path.copy(id->internal, sizeof id->internal - 1);
  return ::close(::mkstemp(id->internal)) == 0 ? ncclSuccess : ncclSystemError;
}
ncclResult_t ncclCommInitRankConfig(ncclComm_t* handle, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t*) {
  *handle = reinterpret_cast<ncclComm_t>(new Communicator(id.internal, rank, size));
  return ncclSuccess;
}
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t handle, cudaStream_t) {
  return operation == ncclSum ? behind(handle).exchange({true, count, type}, from, to)
                              : ncclInvalidArgument;
}
ncclResult_t ncclBcast(void* data, size_t count, ncclDataType_t type, int root, ncclComm_t handle,
                       cudaStream_t) {
  return behind(handle).exchange({false, count, type, root}, data, data);
}
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }
ncclResult_t ncclGroupStart() { return ncclSuccess; }
ncclResult_t ncclGroupEnd() { return ncclSuccess; }
ncclResult_t ncclCommFinalize(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommAbort(ncclComm_t) { return ncclSuccess; }

}  // extern "C"

}  // namespace xrun::stand_in
