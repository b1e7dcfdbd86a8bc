#include "trainer/data/loader.hpp"

#include <ATen/ATen.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <atomic>

#include "trainer/supervision.hpp"

namespace xrun::trainer {

Loader::Loader(const Data& data, const Dataset& dataset, Sampler sampler, std::int64_t first_batch,
               at::Device device, std::int64_t threads)
    : data_(data),
      dataset_(dataset),
      sampler_(std::move(sampler)),
      device_(device),
      threads_(dataset.is_slow() || !device.is_cpu() ? threads : 0),
      next_(std::min(first_batch, sampler_.batches())) {}

std::int64_t Loader::samples_in_next(std::int64_t batches) const {
  return sampler_.samples(next_, batches);
}

Batch Loader::next() {
  const auto look_ahead = [this] {
    while (std::ssize(ahead_) < std::min({threads_, kMostAhead, batches_left()})) {
      ahead_.push_back(
          std::async(std::launch::async, &Loader::prepare, this, next_ + std::ssize(ahead_)));
    }
  };
  look_ahead();
  const auto asked = Clock::now();
  auto batch = ahead_.empty() ? prepare(next_) : ahead_.front().get();
  if (first_delivery_) waited_ += Clock::now() - asked;
  if (!first_delivery_) first_delivery_ = Clock::now();
  if (!ahead_.empty()) ahead_.pop_front();
  ++next_;
  look_ahead();

  if (batch.size > 0 && !device_.is_cpu()) {
    // Without this, the allocator would reuse their memory while the compute stream still reads it.
    const auto stream = c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
    batch.input.record_stream(stream);
    batch.target.record_stream(stream);
  }
  return batch;
}

double Loader::share_of_waiting() const {
  if (!dataset_.is_slow() || !first_delivery_) return 0;
  const std::chrono::duration<double> time = Clock::now() - *first_delivery_;
  return time < std::chrono::seconds(2) ? 0 : waited_ / time;
}

Batch Loader::read(std::int64_t number) const {
  const auto indices = sampler_.share(number);
  const auto size = std::ssize(indices);
  const bool has_classes = !data_.classes.empty();
  const auto input_size = static_cast<std::size_t>(element_count(data_.input));
  const auto target_size = static_cast<std::size_t>(has_classes ? 1 : data_.targets);
  auto shape = data_.input;
  shape.insert(shape.begin(), size);
  const auto host = at::TensorOptions().pinned_memory(!device_.is_cpu());
  const auto inputs = at::empty(shape, host);
  const auto targets = at::empty({size, static_cast<std::int64_t>(target_size)}, host);

  auto* input = inputs.data_ptr<float>();
  auto* target = targets.data_ptr<float>();
  const auto& epoch = sampler_.epoch();
  std::atomic<std::size_t> unread = 0;
  const auto read_samples = [&] {
    for (std::size_t at = 0; (at = unread++) < indices.size();) {
      std::optional<Random> random;
      if (epoch)
        random = Random(Random::Use::augmentation, {epoch->seed, epoch->number, indices[at]});
      dataset_.read(indices[at], random ? &*random : nullptr,
                    {input + (at * input_size), input_size},
                    {target + (at * target_size), target_size});
    }
  };
  std::vector<std::future<void>> helpers;
  while (dataset_.is_slow() && (std::ssize(helpers) + 1) * kMostAhead < threads_)
    helpers.push_back(std::async(std::launch::async, read_samples));
  read_samples();
  for (auto& helper : helpers) helper.get();
  heartbeat();
  if (!has_classes) return {size, inputs, targets};
  return {size, inputs, at::empty({size}, host.dtype(at::kLong)).copy_(targets.squeeze(1))};
}

Batch Loader::prepare(std::int64_t number) const {
  if (sampler_.share(number).empty()) return {};
  if (device_.is_cpu()) return read(number);
  // The allocator keeps memory for each stream, so all batches share one. A process has one device.
  static const auto stream =
      c10::impl::VirtualGuardImpl(device_.type()).getStreamFromGlobalPool(device_);
  const c10::StreamGuard on_stream(stream);
  auto batch = read(number);
  batch.input = batch.input.to(device_, at::kFloat, /*non_blocking=*/true);
  batch.target = batch.target.to(device_, batch.target.scalar_type(), /*non_blocking=*/true);
  stream.synchronize();  // holds up this thread alone
  return batch;
}

}  // namespace xrun::trainer
