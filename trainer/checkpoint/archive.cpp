#include "trainer/checkpoint/archive.hpp"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include "base/files.hpp"
#include "trainer/checkpoint/pickle.hpp"
#include "trainer/digest.hpp"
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

class TensorReader {
 public:
  explicit TensorReader(caffe2::serialize::PyTorchStreamReader& zip) : zip_(zip) {}

  at::Tensor read(const PickledTensor& pickled) {
    auto& bytes = storages_[pickled.storage];
    if (!bytes.defined()) {
      const auto [data, size] = zip_.getRecord("data/" + pickled.storage);
      bytes = at::from_blob(data.get(), {static_cast<std::int64_t>(size)}, at::kByte).clone();
      heartbeat();
    }
    // as_strided() checks that the view lies inside the storage.
    return bytes.view(scalar_type(pickled.type))
        .as_strided(pickled.sizes, pickled.strides, pickled.offset);
  }

 private:
  static at::ScalarType scalar_type(const std::string& storage_class) {
    for (const auto type : {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong, at::kInt,
                            at::kShort, at::kChar, at::kByte, at::kBool, at::kComplexFloat}) {
      if (storage_class == fmt::format("torch.{}Storage", c10::toString(type))) return type;
    }
    throw Error(fmt::format("it holds a {}", storage_class));
  }

  caffe2::serialize::PyTorchStreamReader& zip_;
  std::map<std::string, at::Tensor> storages_;
};

Archive read_zip(const std::filesystem::path& path) {
  caffe2::serialize::PyTorchStreamReader zip(path.string());
  const auto [data, size] = zip.getRecord("data.pkl");
  auto pickled = unpickle({static_cast<const char*>(data.get()), size});

  Archive archive;
  TensorReader reader(zip);
  for (const auto& [section, tensors] : pickled.tensors) {
    for (const auto& [name, tensor] : tensors) archive.tensors[section][name] = reader.read(tensor);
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

}  // namespace xrun::trainer
