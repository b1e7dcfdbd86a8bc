// TensorBoard's event files: TFRecords, each of which holds one Event in Protocol Buffers' wire
// format. The few fields of a scalar are decoded here, which spares the project a protobuf
// compiler.

#include "job/metrics/logs.hpp"
#include "job/metrics/tfrecord.hpp"

namespace xrun::job {
namespace {

enum EventField { event_step = 2, event_summary = 5 };
enum SummaryField { summary_value = 1 };
enum ValueField { value_tag = 1, value_simple = 2, value_tensor = 8 };
enum TensorField {
  tensor_type = 1,
  tensor_shape = 2,
  tensor_content = 4,
  tensor_floats = 5,
  tensor_doubles = 6
};
enum TensorType { float_tensor = 1, double_tensor = 2 };

// Steps through the fields of a message, as far as it is well formed.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t key = varint();
    enum Wire { variable = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
    const std::uint64_t wire = key & 7;
    number = key >> 3;
    integer = wire == variable ? varint() : 0;
    const std::uint64_t size = wire == sized     ? varint()
                               : wire == fixed64 ? 8
                               : wire == fixed32 ? 4
                                                 : 0;
    if (size > rest_.size()) return false;
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;

 private:
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view rest_;
};

template <class Real>
std::optional<double> one_real(std::string_view bytes) {
  return bytes.size() == sizeof(Real) ? std::optional<double>(from_little_endian<Real>(bytes))
                                      : std::nullopt;
}

std::optional<double> scalar_of_tensor(std::string_view tensor) {
  std::uint64_t type = 0;
  std::string_view content;
  for (Fields field(tensor); field.next();) {
    if (field.number == tensor_shape && !field.bytes.empty()) return std::nullopt;
    if (field.number == tensor_type) type = field.integer;
    if (field.number >= tensor_content && field.number <= tensor_doubles) content = field.bytes;
  }
  if (type == float_tensor) return one_real<float>(content);
  return type == double_tensor ? one_real<double>(content) : std::nullopt;
}

void read_event(std::string_view event, const OnPoint& on_point) {
  std::int64_t step = 0;
  std::string_view summary;
  for (Fields field(event); field.next();) {
    if (field.number == event_step) step = static_cast<std::int64_t>(field.integer);
    if (field.number == event_summary) summary = field.bytes;
  }
  for (Fields entry(summary); entry.next();) {
    if (entry.number != summary_value) continue;
    std::string_view tag;
    std::optional<double> value;
    for (Fields field(entry.bytes); field.next();) {
      if (field.number == value_tag) tag = field.bytes;
      if (field.number == value_simple) value = one_real<float>(field.bytes);
      if (field.number == value_tensor) value = scalar_of_tensor(field.bytes);
    }
    const bool is_placeholder =
        tag.starts_with("_hparams_/") || (tag == "hp_metric" && value == -1);
    if (value && !is_placeholder && !is_reserved_metric(tag)) on_point({tag, step, *value});
  }
}

}  // namespace

void read_event_file(const Path& file, LogPosition& position, const OnPoint& on_point) {
  // A program with one writer for each split gives them the same tags.
  std::string prefix;
  for (const char* split : {"train", "val", "valid", "validation", "eval", "test"}) {
    if (file.parent_path().filename() == split) prefix = split + std::string("/");
  }
  const OnPoint with_prefix = [&](const MetricPoint& point) {
    if (point.key.starts_with(prefix)) return on_point(point);
    on_point({prefix + std::string(point.key), point.step, point.value});
  };
  read_tfrecords(file, position.offset,
                 [&](std::string_view event) { read_event(event, with_prefix); });
}

}  // namespace xrun::job
