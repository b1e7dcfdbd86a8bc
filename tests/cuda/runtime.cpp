// Devices, memory, streams and events.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>

#include "tests/cuda/stand_in.hpp"

namespace xrun::stand_in {
namespace {

constexpr int pinned = -2;
constexpr std::size_t memory_of_a_device = std::size_t{2} << 30;

struct Block {
  std::size_t size;
  int device;  // or `pinned`
};

std::mutex blocks_mutex;
std::map<const char*, Block> blocks;
std::size_t reserved = 0;
thread_local int current = 0;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int device_count() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return 4;
  return *visible == '\0' ? 0 : 1 + static_cast<int>(std::ranges::count(std::string(visible), ','));
}

cudaError_t allocate(void** address, std::size_t size, int device) {
  const std::scoped_lock lock(blocks_mutex);
  if (device != pinned) {
    if (const std::string own = variable("XRUN_DEVICE"); !own.empty() && std::stoi(own) != device)
      fail("the rank of device " + own + " takes memory of device " + std::to_string(device));
    if (reserved + size > memory_of_a_device) return cudaErrorMemoryAllocation;
    reserved += size;
    if (const std::string folder = variable("XRUN_OUTPUT_DIR"); !folder.empty())
      std::ofstream(folder + "/reserved" + variable("RANK")) << reserved;
  }
  *address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  blocks[static_cast<const char*>(*address)] = {size, device};
  return cudaSuccess;
}

cudaError_t release(void* address) {
  const std::scoped_lock lock(blocks_mutex);
  if (const auto block = blocks.extract(static_cast<const char*>(address))) {
    ::munmap(address, block.mapped().size);
    if (block.mapped().device != pinned) reserved -= block.mapped().size;
  }
  return cudaSuccess;
}

int owner_of(const void* address) {
  const std::scoped_lock lock(blocks_mutex);
  auto block = blocks.upper_bound(static_cast<const char*>(address));
  if (block == blocks.begin()) return -1;
  --block;
  return address < block->first + block->second.size ? block->second.device : -1;
}

template <class Value>
cudaError_t answer(Value* place, std::type_identity_t<Value> value) {
  *place = value;
  return cudaSuccess;
}

// A stream or an event is an address that nothing else has.
template <class Handle>
cudaError_t new_handle(Handle* place) {
  return answer(place, static_cast<Handle>(::operator new(1)));
}

}  // namespace

int device_of(const void* address) { return std::max(-1, owner_of(address)); }
int current_device() { return current; }

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  if (!variable("STAND_IN_OLD_DRIVER").empty()) return cudaErrorInsufficientDriver;
  return answer(count, device_count());
}
cudaError_t cudaDriverGetVersion(int* version) {
  return answer(version, variable("STAND_IN_OLD_DRIVER").empty() ? CUDART_VERSION : 11040);
}
cudaError_t cudaGetDevice(int* device) { return answer(device, current); }
cudaError_t cudaSetDevice(int device) {
  return device < device_count() ? answer(&current, device) : cudaErrorInvalidDevice;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return answer(properties, {.name = "Stand-in", .totalGlobalMem = memory_of_a_device, .major = 8});
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

cudaError_t cudaMalloc(void** address, size_t size) { return allocate(address, size, current); }
cudaError_t cudaHostAlloc(void** address, size_t size, unsigned) {
  return allocate(address, size, pinned);
}
cudaError_t cudaFree(void* address) { return release(address); }
cudaError_t cudaFreeHost(void* address) { return release(address); }
cudaError_t cudaMemGetInfo(size_t* unused, size_t* total) {
  *total = memory_of_a_device;
  return answer(unused, memory_of_a_device - reserved);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind, cudaStream_t) {
  std::memmove(to, from, size);
  return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* facts, const void* address) {
  const int owner = owner_of(address);
  const auto on_host = owner == pinned ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
  return answer(facts, {.type = owner >= 0 ? cudaMemoryTypeDevice : on_host, .device = owner});
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return answer(greatest, -1);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return new_handle(stream);
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return answer(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return new_handle(event); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventElapsedTime(float* time, cudaEvent_t, cudaEvent_t) { return answer(time, 1); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  ::operator delete(static_cast<void*>(event));
  return cudaSuccess;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* is_active) {
  const std::string own = variable("XRUN_DEVICE");
  *is_active = own.empty() || std::stoi(own) == device ? 1 : 0;
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace xrun::stand_in
