#include "trainer/checkpoint/weights.hpp"

#include <ATen/ATen.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

#include "base/files.hpp"
#include "base/text.hpp"
#include "trainer/checkpoint/archive.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::trainer {
namespace {

using namespace std::string_view_literals;
using Sections = std::map<std::string, NamedTensors>;

std::string_view take_bytes(std::string_view& rest, std::uint64_t count) {
  if (count > rest.size()) throw Error("it is cut short");
  return std::exchange(rest, rest.substr(count)).substr(0, count);
}

std::uint64_t take_count(std::string_view& rest) {
  std::uint64_t count = 0;
  std::memcpy(&count, take_bytes(rest, sizeof count).data(), sizeof count);
  return count;
}

at::Tensor tensor_of_bytes(std::string_view bytes) {
  auto tensor = at::empty({std::ssize(bytes)}, at::kByte);
  std::ranges::copy(bytes, static_cast<char*>(tensor.data_ptr()));
  return tensor;
}

// The file is the size of a JSON header, the header, and the bytes that it points into.
Sections read_safetensors(std::string_view rest) {
  static const std::map<std::string, at::ScalarType> types{
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf},  {"BF16", at::kBFloat16},
      {"I64", at::kLong},   {"I32", at::kInt},   {"I16", at::kShort}, {"I8", at::kChar},
      {"U8", at::kByte},    {"BOOL", at::kBool}};
  const auto size = take_count(rest);
  const auto header = config::parse_yaml(std::string(take_bytes(rest, size)), "its header");
  NamedTensors tensors;
  for (const auto& [name, entry] : header.as_map()) {
    if (name == "__metadata__") continue;
    const auto type = types.find(entry.at("dtype").text());
    if (type == types.end())
      throw Error("it holds numbers of the type " + entry.at("dtype").text());
    std::vector<std::int64_t> shape;
    for (const auto& length : entry.at("shape").as_list()) shape.push_back(length.as_int());
    const auto& offsets = entry.at("data_offsets").as_list();
    std::string_view data = rest;
    data = take_bytes(data, offsets.at(1).as_int());
    take_bytes(data, offsets.at(0).as_int());
    tensors[name.text()] = tensor_of_bytes(data).view(type->second).view(shape);
  }
  return {{"", std::move(tensors)}};
}

// Before PyTorch 1.6, the file was three pickles about its format, the dict, the names of the
// storages, and then each storage after the count of its elements.
Sections read_legacy(std::string_view rest) {
  for (int i = 0; i < 3; ++i) unpickle_value(rest);
  const PickledDict pickled = unpickle(rest);
  NamedTensors storages;
  for (const config::Value names = unpickle_value(rest); const auto& name : names.as_list()) {
    const auto element = c10::elementSize(stored_type(pickled.storage_types.at(name.text())));
    const auto count = take_count(rest);
    storages[name.text()] = tensor_of_bytes(take_bytes(rest, count * element));
  }
  Sections sections;
  for (const auto& [section, tensors] : pickled.tensors) {
    for (const auto& [name, tensor] : tensors)
      sections[section][name] = view_of_storage(storages.at(tensor.storage), tensor);
  }
  return sections;
}

// Says what a file is that holds no weights to load. `end` is where a zip archive lists its names.
std::string_view other_kind(std::string_view start, std::string_view end) {
  constexpr auto by_start = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"version https://git-lfs", "a pointer of Git LFS; run 'git lfs pull'"},
      {"\x89HDF", "an HDF5 file, as Keras writes"},
      {"GGUF", "a GGUF file"},
      {"\x93NUMPY", "a NumPy array"},
      {"\x1f\x8b", "compressed with gzip; unpack it"},
      {"\x80", "a plain pickle, which torch.save did not write"},
      {"\x08", "a protobuf message, such as an ONNX model"},
      {"<", "a web page, as a failed download leaves"},
      {"{", "JSON, such as the index of a sharded model; merge the shards"},
  });
  if (start.empty()) return "empty";
  if (start.starts_with("PK")) {
    if (contains(end, "/constants.pkl"))
      return "a TorchScript model; give it as model.path of model=torchscript";
    if (contains(end, "/data.pkl") || !contains(end, "PK\5\6"sv)) return "";
    return contains(end, ".npy") ? "an archive of NumPy arrays"
                                 : "a zip archive that torch.save did not write";
  }
  for (const auto& [mark, kind] : by_start) {
    if (start.starts_with(mark)) return kind;
  }
  return contains(start, "ustar") ? "a tar archive; unpack it"
                                  : "of no format that the trainer knows";
}

Sections read_weights(const std::filesystem::path& file) {
  constexpr auto legacy_mark = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"sv;
  constexpr std::uint64_t names_size = 4 << 20;
  const auto refusal = [&](std::string_view what) {
    return UsageError(fmt::format(
        "{} is {}. model.weights takes safetensors, or a dict of tensors from torch.save",
        file.string(), what));
  };
  if (is_directory(file)) throw refusal("a folder");
  open_file(file, O_RDONLY);  // for a clear error if it cannot be read
  const std::string start = read_file(file, 0, 512).value_or("");
  const bool is_legacy = contains(start.substr(0, 32), legacy_mark);
  if (is_legacy || start.find("\0\0{"sv) == 6) {
    try {
      return (is_legacy ? read_legacy : read_safetensors)(read_file(file).value_or(""));
    } catch (const std::exception& error) {
      throw refusal(fmt::format("{}, but cannot be read: {}",
                                is_legacy ? "a legacy file of torch.save" : "safetensors",
                                split(error.what(), '\n').front()));
    }
  }
  const std::uint64_t names_start = std::max(size_of(file), names_size) - names_size;
  const auto kind = other_kind(start, read_file(file, names_start).value_or(""));
  if (!kind.empty()) throw refusal(kind);
  try {
    return read_archive(file).tensors;
  } catch (const DamagedFile& error) {
    if (!contains(error.what(), "holds no dict")) throw;
    throw refusal("a whole pickled model or another object; save model.state_dict()");
  }
}

// DistributedDataParallel and torch.compile each put a prefix before all names.
NamedTensors without_wrappers(NamedTensors source, const NamedTensors& target) {
  for (const std::string_view prefix : {"module.", "_orig_mod."}) {
    const auto is_wrapped = [&](const auto& entry) {
      return entry.first.starts_with(prefix) && !target.contains(entry.first);
    };
    if (source.empty() || !std::ranges::all_of(source, is_wrapped)) continue;
    NamedTensors inner;
    for (const auto& [name, tensor] : source) inner[name.substr(prefix.size())] = tensor;
    return without_wrappers(std::move(inner), target);
  }
  return source;
}

}  // namespace

void load_weights(const std::filesystem::path& file, const NamedTensors& target, bool strict) {
  Sections sections = read_weights(file);
  std::erase_if(sections, [](const auto& entry) { return entry.second.empty(); });
  const char* section = "";
  for (const char* name : {"model", "model_state_dict", "state_dict"}) {
    if (sections.contains(name)) section = name;
  }
  if (!sections.empty() && !sections.contains(section)) {
    throw UsageError(
        fmt::format("{} has its tensors under {}. Save the model's alone, or under state_dict",
                    file.string(), fmt::join(std::views::keys(sections), " and ")));
  }
  try {
    copy_tensors(without_wrappers(sections[section], target), target, file, strict);
  } catch (const UsageError& error) {
    if (!strict) throw;
    throw UsageError(fmt::format("{}. model.strict=false loads what fits", error.what()));
  }
}

}  // namespace xrun::trainer
