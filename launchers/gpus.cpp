#include "launchers/gpus.hpp"

#include <cstdlib>
#include <sstream>

#include "base/process.hpp"
#include "base/text.hpp"

namespace xrun::launchers {
namespace {

// Returns the UUIDs by index, or none if there is no driver.
std::vector<std::string> installed_gpu_uuids() {
  if (!find_program("nvidia-smi")) return {};
  const CommandResult result = run_command(
      {.argv = {"nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"}}, Seconds(60));
  std::vector<std::string> uuids = split(result.output, '\n');
  std::erase_if(uuids, [](const std::string& line) { return !line.starts_with("GPU-"); });
  return uuids;
}

std::vector<Gpu> find_visible_gpus() {
  const std::vector<std::string> uuids = installed_gpu_uuids();
  const int installed = static_cast<int>(uuids.size());
  std::vector<Gpu> gpus;
  const char* allowed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (allowed == nullptr) {
    for (int i = 0; i < installed; ++i) gpus.push_back({std::to_string(i), i});
    return gpus;
  }
  std::istringstream names(allowed);
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    int number = -1;
    for (int i = 0; i < installed; ++i) {
      if (name == std::to_string(i) || (name.size() > 4 && uuids[i].starts_with(name))) number = i;
    }
    if (name.starts_with("MIG-") && installed > 0) {
      number = installed + std::stoi(digest(name).substr(11), nullptr, 16);
    }
    if (number < 0) break;  // CUDA too ignores all from the first name that it does not know
    gpus.push_back({name, number});
  }
  return gpus;
}

}  // namespace

const std::vector<Gpu>& visible_gpus() {
  static const std::vector<Gpu> gpus = find_visible_gpus();
  return gpus;
}

}  // namespace xrun::launchers
