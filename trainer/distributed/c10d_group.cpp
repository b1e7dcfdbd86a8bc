#include "trainer/distributed/c10d_group.hpp"

#include <fmt/format.h>

#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

class C10dGroup final : public Group {
 public:
  C10dGroup(c10::intrusive_ptr<c10d::Backend> collectives, const Rendezvous& rendezvous)
      : Group(collectives->getBackendName(), rendezvous.rank, rendezvous.size, rendezvous.device),
        collectives_(std::move(collectives)) {}

  void begin_sum(const at::Tensor& tensor) override {
    std::vector tensors{tensor};
    begun_.push_back(collectives_->allreduce(tensors));
  }

  void sum(const at::Tensor& tensor) override {
    begin_sum(tensor);
    wait();
  }

  void broadcast(const at::Tensor& tensor) override {
    std::vector tensors{tensor};
    begun_.push_back(collectives_->broadcast(tensors));
    wait();
  }

  void close() override {
    Group::close();
    collectives_->shutdown();
  }

 private:
  void wait() {
    try {
      for (const auto& work : std::exchange(begun_, {})) work->wait();
    } catch (const std::exception& error) {
      throw Error(fmt::format("rank {} lost its peer: {}", rank(), error.what()));
    }
  }

  c10::intrusive_ptr<c10d::Backend> collectives_;
  std::vector<c10::intrusive_ptr<c10d::Work>> begun_;
};

}  // namespace

std::unique_ptr<Group> make_c10d_group(c10::intrusive_ptr<c10d::Backend> backend,
                                       const Rendezvous& rendezvous) {
  return std::make_unique<C10dGroup>(std::move(backend), rendezvous);
}

}  // namespace xrun::trainer
