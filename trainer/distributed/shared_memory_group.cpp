#include <fmt/format.h>

#include <future>

#include "base/host.hpp"
#include "trainer/distributed/backends.hpp"
#include "trainer/distributed/shared_memory.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

using Wait = SharedMemory::Wait;

class SharedMemoryGroup final : public Group {
 public:
  SharedMemoryGroup(std::unique_ptr<SharedMemory> memory, const Rendezvous& rendezvous)
      : Group("shm", rendezvous.rank, rendezvous.size, rendezvous.device),
        memory_(std::move(memory)),
        store_(rendezvous.store),
        wait_(rendezvous.size <= std::ssize(usable_cores()) ? Wait::spin_first : Wait::sleep) {}

  // Each sum has a thread that first waits for the one before. They never spin, since the
  // backward pass has better use for the cores.
  void begin_sum(const at::Tensor& tensor) override {
    begun_ = std::async(std::launch::async, [this, tensor, earlier = std::move(begun_)]() mutable {
      if (earlier.valid()) earlier.get();
      add_up(tensor, Wait::sleep);
    });
  }

  void sum(const at::Tensor& tensor) override {
    if (begun_.valid()) begun_.get();
    add_up(tensor, wait_);
  }

  void broadcast(const at::Tensor& tensor) override {
    memory_->broadcast({static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()}, wait_);
  }

 private:
  void add_up(const at::Tensor& tensor, Wait wait) {
    const auto size = static_cast<std::size_t>(tensor.numel());
    if (tensor.scalar_type() == at::kDouble) {
      memory_->sum(std::span(tensor.data_ptr<double>(), size), wait);
    } else {
      memory_->sum(std::span(tensor.data_ptr<float>(), size), wait);
    }
  }

  std::unique_ptr<SharedMemory> memory_;
  c10::intrusive_ptr<c10d::Store> store_;  // rank 0 serves it to ranks that are slower to join
  Wait wait_;
  std::future<void> begun_;
};

}  // namespace

std::unique_ptr<Group> connect_shared_memory(const Rendezvous& rendezvous) {
  auto& store = *rendezvous.store;
  const SharedMemory::Member member{rendezvous.rank, rendezvous.size, rendezvous.timeout};
  std::unique_ptr<SharedMemory> memory;
  try {
    if (rendezvous.rank == 0) {
      memory = SharedMemory::create("/dev/shm", member);
    } else if (const auto invitation = store.get_to_str("shm/invitation"); !invitation.empty()) {
      memory = SharedMemory::join(invitation, member);
    }
  } catch (const Error& error) {
    notice(fmt::format("{}; using Gloo instead of shared memory", error.what()));
  }
  if (rendezvous.rank == 0) store.set("shm/invitation", memory ? memory->invitation() : "");

  if (memory) store.add("shm/joined", 1);
  if (store.add("shm/answered", 1) == rendezvous.size) store.set("shm/settled", std::string("yes"));
  store.wait({"shm/settled"});
  if (store.add("shm/joined", 0) < rendezvous.size) return nullptr;
  return std::make_unique<SharedMemoryGroup>(std::move(memory), rendezvous);
}

}  // namespace xrun::trainer
