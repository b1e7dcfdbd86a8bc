#include "trainer/checkpoint/weights.hpp"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trainer/supervision.hpp"

namespace xrun::trainer {

void copy_tensors(const NamedTensors& source, const NamedTensors& target,
                  const std::filesystem::path& file, bool strict) {
  std::vector<std::string> mismatches;
  std::vector<std::pair<at::Tensor, at::Tensor>> copies;
  for (const auto& [name, tensor] : target) {
    const auto found = source.find(name);
    if (found == source.end()) {
      // Published ResNet weights are older than this counter, and Python does without it too.
      if (!name.ends_with("num_batches_tracked")) mismatches.push_back("it lacks " + name);
    } else if (found->second.sizes() != tensor.sizes()) {
      mismatches.push_back(fmt::format("its {} is [{}], not [{}]", name,
                                       fmt::join(found->second.sizes(), ", "),
                                       fmt::join(tensor.sizes(), ", ")));
    } else {
      copies.emplace_back(tensor, found->second);
    }
  }
  for (const auto& entry : source) {
    if (!target.contains(entry.first)) mismatches.push_back("the model has no " + entry.first);
  }

  if (!mismatches.empty()) {
    constexpr std::size_t shown = 4;
    if (const auto count = mismatches.size(); count > shown + 1) {
      mismatches.resize(shown);
      mismatches.push_back(fmt::format("and {} more", count - shown));
    }
    const auto message =
        fmt::format("{} does not fit the model: {}", file.string(), fmt::join(mismatches, "; "));
    if (strict || copies.empty()) throw UsageError(message);
    notice(fmt::format("{}. Loading the {} tensors that fit", message, copies.size()));
  }
  const at::NoGradGuard no_grad;
  for (const auto& [to, from] : copies) to.copy_(from);
}

void load_weights(const std::filesystem::path& file, const NamedTensors& target, bool strict) {
  auto tensors = read_archive(file).tensors;
  const char* section = "";
  for (const char* name : {"model", "state_dict"}) {
    if (tensors.contains(name)) section = name;
  }
  try {
    copy_tensors(tensors[section], target, file, strict);
  } catch (const UsageError& error) {
    if (!strict) throw;
    throw UsageError(fmt::format("{}. model.strict=false loads what fits", error.what()));
  }
}

}  // namespace xrun::trainer
