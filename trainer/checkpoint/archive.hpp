#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

#include "trainer/checkpoint/pickle.hpp"
#include "xrun/config/value.hpp"
#include "xrun/error.hpp"
#include "xrun/trainer/replica.hpp"

namespace xrun::trainer {

// SHA-256 of the names and the values, whatever the tensors' device and memory format.
std::string hash_tensors(const NamedTensors& tensors);

// A dict in the format of Python's torch.save, with its entries sorted by kind.
struct Archive {
  // Entries that are dicts of tensors. Tensors that are entries themselves are under "".
  std::map<std::string, NamedTensors> tensors;
  // Entries made of numbers, text, lists and dicts.
  config::Value::Map values;
  // It was read from a file whose checksum matches. Python's files have none, and one that Python
  // has changed since has a stale one.
  bool is_verified = false;
};

// The file is there and can be read, but is no archive.
class DamagedFile : public Error {
 public:
  using Error::Error;
};

// Writes a file that torch.load(weights_only=True) accepts, and syncs it. It gets one more entry,
// "xrun_checksum".
void write_archive(const std::filesystem::path& path, const Archive& archive);
// Runs no code of the file's. The tensors are on the CPU.
Archive read_archive(const std::filesystem::path& path);

// Copies the tensors of `source`, which came from `file`, into those of `target`. If `strict`, both
// must have the same names and shapes. Otherwise what does not fit is left out, with a notice.
void copy_tensors(const NamedTensors& source, const NamedTensors& target,
                  const std::filesystem::path& file, bool strict = true);

// Takes the name of a class such as torch.FloatStorage.
at::ScalarType stored_type(const std::string& storage_class);
at::Tensor view_of_storage(const at::Tensor& bytes, const PickledTensor& pickled);

}  // namespace xrun::trainer
