#include "launchers/gpus.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers {
namespace {

// Throws an Error with what it said, if it fails.
std::string nvidia_smi(std::vector<std::string> words) {
  words.insert(words.begin(), "nvidia-smi");
  const CommandResult result = run_command({.argv = words}, Seconds(60));
  if (result.status.succeeded()) return result.output;
  const std::string said(trim(result.output + result.errors));
  if (result.timed_out) throw Error("it gave no answer in 60 s");
  throw Error(said.empty() ? "it " + result.status.text() : replace_all(said, "\n", "; "));
}

// Returns the UUID and these fields of each card, in the order of the PCI bus.
std::vector<std::vector<std::string>> query_cards(const std::string& fields) {
  std::vector<std::vector<std::string>> cards;
  const std::string text =
      nvidia_smi({"--query-gpu=uuid," + fields, "--format=csv,noheader,nounits"});
  for (const std::string& line : split(replace_all(text, " ", ""), '\n')) {
    if (line.starts_with("GPU-")) cards.push_back(split(line, ','));
  }
  return cards;
}

// A listing has a line for each card, and below it one for each of its instances.
std::vector<std::string> mig_instances(const std::string& listing, const std::string& card) {
  constexpr std::string_view mark = "(UUID: ";
  std::vector<std::string> instances;
  for (std::size_t at = listing.find(card); (at = listing.find(mark, at)) != std::string::npos;) {
    at += mark.size();
    std::string uuid = listing.substr(at, listing.find(')', at) - at);
    if (!uuid.starts_with("MIG-")) break;
    instances.push_back(std::move(uuid));
  }
  return instances;
}

struct Card {
  std::string uuid;
  std::vector<Gpu> parts;  // the card itself, or its MIG instances
};

// Returns the GPUs that a list such as CUDA_VISIBLE_DEVICES leaves; all if it is null.
std::vector<Gpu> allowed_by(const char* list, const std::vector<Card>& cards) {
  std::vector<Gpu> all;
  for (const Card& card : cards) all.insert(all.end(), card.parts.begin(), card.parts.end());
  if (list == nullptr) return all;
  std::vector<Gpu> allowed;
  std::istringstream names(list);
  for (std::string name; std::getline(names >> std::ws, name, ',');) {
    const auto has_name = [&](const auto& each) {
      return name.size() > 4 && each.uuid.starts_with(name);
    };
    const std::size_t index =
        parse_index(name).value_or(std::ranges::find_if(cards, has_name) - cards.begin());
    if (index < cards.size()) {
      allowed.insert(allowed.end(), cards[index].parts.begin(), cards[index].parts.end());
      if (!parse_index(name) && !allowed.empty()) allowed.back().name = allowed.back().uuid;
    } else if (const auto instance = std::ranges::find_if(all, has_name); instance != all.end()) {
      allowed.push_back(*instance);
    } else {
      break;  // CUDA too ignores all from the first name that it does not know
    }
  }
  return allowed;
}

Gpus find_nvidias() {
  const auto rows = query_cards("mig.mode.current");
  const auto has_mig = [](const auto& row) { return row.back() == "Enabled"; };
  const bool any_has_mig = std::ranges::any_of(rows, has_mig);
  const std::string listing = any_has_mig ? nvidia_smi({"-L"}) : "";
  std::vector<Card> cards;
  for (const auto& row : rows) {
    const std::string number = std::to_string(cards.size());
    Card& card = cards.emplace_back(Card{row.front()});
    // Many programs expect numbers in CUDA_VISIBLE_DEVICES, but beside MIG those mean other things.
    for (const std::string& uuid :
         has_mig(row) ? mig_instances(listing, card.uuid) : std::vector{card.uuid})
      card.parts.push_back({any_has_mig ? uuid : number, uuid});
  }
  return {allowed_by(std::getenv("CUDA_VISIBLE_DEVICES"), cards),
          static_cast<int>(allowed_by(nullptr, cards).size())};
}

// HIP numbers the GPUs that ROCR_VISIBLE_DEVICES leaves.
Gpus find_amds() {
  const auto numbered = [](std::vector<Gpu> gpus) {
    std::vector<Card> cards;
    for (Gpu& gpu : gpus) {
      gpu.name = std::to_string(cards.size());
      cards.push_back({gpu.uuid, {gpu}});
    }
    return cards;
  };
  const std::vector<Card> all = numbered(list_amd_gpus("/"));
  const char* list = std::getenv("HIP_VISIBLE_DEVICES");
  return {allowed_by(list != nullptr ? list : std::getenv("CUDA_VISIBLE_DEVICES"),
                     numbered(allowed_by(std::getenv("ROCR_VISIBLE_DEVICES"), all))),
          static_cast<int>(all.size())};
}

Gpus look_for_gpus() {
  try {
    if (find_program("nvidia-smi")) return find_nvidias();
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
  // The kernel lists a laptop's built-in graphics too, so ROCm must be there.
  const std::string path = environment_variable("PATH") + ":/opt/rocm/bin";
  return find_program("amd-smi", path) || find_program("rocm-smi", path) ? find_amds() : Gpus();
}

}  // namespace

const Gpus& find_gpus() {
  static const Gpus gpus = look_for_gpus();
  return gpus;
}

std::vector<Gpu> list_amd_gpus(const Path& root) {
  const Path nodes = root / "sys/class/kfd/kfd/topology/nodes";
  std::vector<Gpu> gpus;
  std::error_code missing;
  for (int node = 0; exists(nodes / std::to_string(node), missing); ++node) {
    std::ifstream file(nodes / std::to_string(node) / "properties");
    std::map<std::string, std::uint64_t> facts;
    for (std::string name; file >> name;) file >> facts[name];
    const std::string render = fmt::format("renderD{}", facts["drm_render_minor"]);
    if (facts["simd_count"] == 0 || ::access((root / "dev/dri" / render).c_str(), R_OK | W_OK) != 0)
      continue;
    // Consumer cards have no id, and the partitions of one card share theirs.
    gpus.push_back({"", fmt::format("GPU-{:016x}/{}", facts["unique_id"], render),
                    root / "sys/class/drm" / render / "device"});
  }
  return gpus;
}

std::map<std::string, double> gpu_memory_in_use() try {
  std::map<std::string, double> parts;
  for (const Gpu& gpu : visible_gpus()) {
    double used = 0;
    double total = 0;
    if (!gpu.amd_folder.empty() && std::ifstream(gpu.amd_folder / "mem_info_vram_used") >> used &&
        std::ifstream(gpu.amd_folder / "mem_info_vram_total") >> total)
      parts[gpu.uuid] = used / total;
  }
  if (!find_program("nvidia-smi")) return parts;
  for (auto row : query_cards("memory.used,memory.total")) {
    row.resize(3);
    if (const auto used = parse_index(row[1]), total = parse_index(row[2]); used && total > 0U)
      parts[row[0]] = static_cast<double>(*used) / static_cast<double>(*total);
  }
  return parts;
} catch (const Error&) {
  return {};  // if the driver has broken meanwhile, the job will say so
}

void show_only(const std::vector<std::string>& names, Environment& environment) {
  environment["CUDA_VISIBLE_DEVICES"] = join(names, ",");
  if (visible_gpus().front().amd_folder.empty()) {
    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";  // by default CUDA puts the fastest first
  } else {
    environment["HIP_VISIBLE_DEVICES"] = join(names, ",");
  }
}

}  // namespace xrun::launchers
