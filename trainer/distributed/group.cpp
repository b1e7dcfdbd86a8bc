#include "trainer/distributed/group.hpp"

#include <ATen/ATen.h>

#include "xrun/config/yaml.hpp"

namespace xrun::trainer {
namespace {

// Runs a collective on memory of the host, by way of the device if that is another.
template <class Element, class Collective>
void on_host_memory(Element* data, std::size_t size, at::Device device, Collective collective) {
  const auto host = at::from_blob(data, {static_cast<std::int64_t>(size)},
                                  c10::CppTypeToScalarType<Element>::value);
  const auto tensor = host.to(device);
  collective(tensor);
  host.copy_(tensor);
}

}  // namespace

std::vector<double> Group::sum_numbers(std::vector<double> numbers) {
  on_host_memory(numbers.data(), numbers.size(), device_,
                 [this](const at::Tensor& tensor) { sum(tensor); });
  return numbers;
}

config::Value Group::broadcast_value(const config::Value& value) {
  auto text = config::to_yaml(config::Value(config::Value::Map{{"value", value}}));
  const auto size = sum_numbers({rank_ == 0 ? static_cast<double>(text.size()) : 0}).front();
  text.resize(static_cast<std::size_t>(size));
  on_host_memory(reinterpret_cast<std::uint8_t*>(text.data()), text.size(), device_,
                 [this](const at::Tensor& tensor) { broadcast(tensor); });
  return config::parse_yaml(text, "rank 0's message").at("value");
}

bool Group::all_agree(const config::Value& value) {
  return sum_numbers({broadcast_value(value) == value ? 0.0 : 1.0}).front() == 0;
}

}  // namespace xrun::trainer
