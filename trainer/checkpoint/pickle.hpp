#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "xrun/config/value.hpp"

namespace xrun::trainer {

// Where a tensor lies in an archive of torch.save.
struct PickledTensor {
  std::string type;     // such as "torch.FloatStorage"
  std::string storage;  // the name of its record
  std::int64_t offset;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
};

// Its entries are split as those of an Archive are. Objects of other classes become null.
struct PickledDict {
  std::map<std::string, std::map<std::string, PickledTensor>> tensors;
  config::Value::Map values;
  std::map<std::string, std::string> storage_types;  // of all storages at any depth, by name
};

// Reads the pickle that torch.save writes for a dict, and throws an Error for anything else.
// libtorch's own reader cannot be used: it fails on the OrderedDict that state_dict() returns.
// These move `bytes` past what they have read.
PickledDict unpickle(std::string_view& bytes);
config::Value unpickle_value(std::string_view& bytes);

}  // namespace xrun::trainer
