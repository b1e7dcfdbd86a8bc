#include "trainer/checkpoint/archive.hpp"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include "trainer/checkpoint/pickle.hpp"
#include "trainer/files.hpp"
#include "trainer/supervision.hpp"
#include "xrun/config/json.hpp"

namespace xrun::trainer {
namespace {

constexpr auto kChecksumKey = "xrun_checksum";

std::string checksum(const Archive& archive) {
  Digest digest;
  for (const auto& [name, tensors] : archive.tensors) {
    if (!tensors.empty()) digest.add(name + hash_tensors(tensors));
  }
  digest.add(config::to_json(config::Value(archive.values)));
  return digest.hex();
}

c10::impl::GenericDict new_dict() {
  return c10::impl::GenericDict(c10::StringType::get(), c10::AnyType::get());
}

c10::IValue to_ivalue(const config::Value& value) {
  using Kind = config::Value::Kind;
  switch (value.kind()) {
    case Kind::boolean:
      return value.as_bool();
    case Kind::integer:
      return value.as_int();
    case Kind::real:
      return value.as_double();
    case Kind::string:
      return value.as_string();
    case Kind::list: {
      c10::impl::GenericList list(c10::AnyType::get());
      for (const auto& item : value.as_list()) list.push_back(to_ivalue(item));
      return list;
    }
    case Kind::map: {
      auto dict = new_dict();
      for (const auto& [key, item] : value.as_map()) dict.insert(key.as_string(), to_ivalue(item));
      return dict;
    }
    case Kind::null:
      break;
  }
  return {};
}

c10::IValue to_ivalue(const Archive& archive) {
  auto root = to_ivalue(config::Value(archive.values)).toGenericDict();
  for (const auto& [section, tensors] : archive.tensors) {
    if (tensors.empty()) continue;
    auto dict = section.empty() ? root : new_dict();
    // Each gets a storage of its own: Python refuses one that tensors of several types share.
    for (const auto& [name, tensor] : tensors) {
      dict.insert(name, at::empty(tensor.sizes(), tensor.dtype()).copy_(tensor.detach()));
    }
    if (!section.empty()) root.insert(section, dict);
  }
  root.insert(kChecksumKey, checksum(archive));
  return root;
}

// Tensors may share a storage, so `storages` keeps the bytes of those that were read.
at::Tensor read_tensor(caffe2::serialize::PyTorchStreamReader& zip, const PickledTensor& pickled,
                       NamedTensors& storages) {
  auto& bytes = storages[pickled.storage];
  if (!bytes.defined()) {
    const auto [data, size] = zip.getRecord("data/" + pickled.storage);
    bytes = at::from_blob(data.get(), {static_cast<std::int64_t>(size)}, at::kByte).clone();
    heartbeat();
  }
  return view_of_storage(bytes, pickled);
}

Archive read_zip(const std::filesystem::path& path) {
  caffe2::serialize::PyTorchStreamReader zip(path.string());
  const auto [data, size] = zip.getRecord("data.pkl");
  std::string_view bytes(static_cast<const char*>(data.get()), size);
  auto pickled = unpickle(bytes);

  Archive archive;
  NamedTensors storages;
  for (const auto& [section, tensors] : pickled.tensors) {
    for (const auto& [name, tensor] : tensors) {
      archive.tensors[section][name] = read_tensor(zip, tensor, storages);
    }
  }
  std::string expected;
  for (auto& [key, value] : pickled.values) {
    if (key == kChecksumKey) {
      expected = value.text();
    } else {
      archive.values.emplace_back(std::move(key), std::move(value));
    }
  }
  archive.is_verified = !expected.empty() && expected == checksum(archive);
  return archive;
}

}  // namespace

at::ScalarType stored_type(const std::string& storage_class) {
  for (const auto type : {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong, at::kInt,
                          at::kShort, at::kChar, at::kByte, at::kBool, at::kComplexFloat}) {
    // Old files have such names as torch.cuda.FloatStorage.
    if (storage_class.ends_with(fmt::format(".{}Storage", c10::toString(type)))) return type;
  }
  throw Error(fmt::format("it holds a {}", storage_class));
}

// as_strided() checks that the view lies inside the storage.
at::Tensor view_of_storage(const at::Tensor& bytes, const PickledTensor& pickled) {
  return bytes.view(stored_type(pickled.type))
      .as_strided(pickled.sizes, pickled.strides, pickled.offset);
}

std::string hash_tensors(const NamedTensors& tensors) {
  Digest digest;
  for (const auto& [name, tensor] : tensors) {
    const auto plain = tensor.detach().cpu().contiguous();
    digest.add(name);
    digest.add({static_cast<const char*>(plain.const_data_ptr()), plain.nbytes()});
  }
  return digest.hex();
}

void write_archive(const std::filesystem::path& path, const Archive& archive) {
  std::string pickle;
  // With type tags, Python's loader for weights refuses the file.
  torch::jit::Pickler pickler([&](const char* bytes, size_t size) { pickle.append(bytes, size); },
                              nullptr, nullptr, nullptr, nullptr, /*tag_aggregates=*/false);
  pickler.protocol();
  pickler.pushIValue(to_ivalue(archive));
  pickler.stop();

  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  // The zip writer aborts if a write fails in its destructor, so failures are thrown afterwards.
  std::exception_ptr failure;
  caffe2::serialize::PyTorchStreamWriter zip([&](const void* bytes, size_t size) {
    try {
      if (!failure) write_all(file, {static_cast<const char*>(bytes), size}, path);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    heartbeat();
    return size;
  });
  zip.writeRecord("data.pkl", pickle.data(), pickle.size());
  for (int number = 0; const auto& tensor : pickler.tensorData()) {
    const auto& storage = tensor.storage();
    zip.writeRecord(fmt::format("data/{}", number++), storage.data(), storage.nbytes());
  }
  zip.writeEndOfFile();
  if (failure) std::rethrow_exception(failure);
  sync_to_disk(file, path);
}

Archive read_archive(const std::filesystem::path& path) {
  open_file(path, O_RDONLY);  // a file that cannot be opened is not therefore damaged
  const auto damaged = [&](std::string_view reason) {
    return DamagedFile(fmt::format("{} is damaged, or is no dict of tensors from torch.save: {}",
                                   path.string(), reason));
  };
  try {
    return read_zip(path);
  } catch (const Error& error) {
    throw damaged(error.what());
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error&) {
    throw damaged("it is not a whole zip archive of tensors");
  }
}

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

}  // namespace xrun::trainer
