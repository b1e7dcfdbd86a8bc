// Reads and writes TensorBoard's event files. Such a file is a sequence of TFRecords. A record is a
// length and then that many bytes, each followed by its checksum. The bytes are one Event message
// in Protocol Buffers' wire format.

#include <boost/crc.hpp>

#include <bit>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

// The wire format is read and written here, so that the project needs no protobuf compiler.
static_assert(std::endian::native == std::endian::little);

enum Wire { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

template <class Number>
std::string to_little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class Number>
Number from_little_endian(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::string to_varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

// Encodes one field. `value` is encoded already: a varint, a little-endian number, or any bytes.
std::string field(int number, Wire wire, const std::string& value) {
  return to_varint(number << 3 | wire) + (wire == sized ? to_varint(value.size()) : "") + value;
}

struct Field {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;  // the value of a varint
  std::string_view bytes;     // the value of any other type
};

// Removes the first field from `message`. Returns nothing at the end, or if the field is cut off.
std::optional<Field> take_field(std::string_view& message) {
  if (message.empty()) return std::nullopt;
  const std::uint64_t key = take_varint(message);
  const std::uint64_t wire = key & 7;
  if (wire == varint) return Field{key >> 3, take_varint(message)};
  const std::uint64_t size = wire == sized ? take_varint(message) : wire == fixed64 ? 8 : 4;
  if (size > message.size()) return std::nullopt;
  const std::string_view bytes = message.substr(0, size);
  message.remove_prefix(size);
  return Field{key >> 3, 0, bytes};
}

enum EventField { event_time = 1, event_step, event_version, event_summary = 5, event_session = 7 };
enum SessionField { session_status = 1 };
enum SessionStatus { session_started = 1 };
enum SummaryField { summary_value = 1 };
enum ValueField { value_tag = 1, value_simple, value_tensor = 8 };
enum TensorField { tensor_type = 1, tensor_shape, tensor_content = 4, tensor_doubles = 6 };
enum TensorType { float_tensor = 1, double_tensor };

// TFRecord's checksum is a CRC-32C that is rotated and offset.
std::string checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return to_little_endian<std::uint32_t>(std::rotr<std::uint32_t>(crc.checksum(), 15) + 0xa282ead8);
}

// Whether the first `size` bytes are followed by their checksum.
bool has_checksum(std::string_view bytes, std::size_t size) {
  return bytes.substr(size).starts_with(checksum(bytes.substr(0, size)));
}

std::string event_record(std::int64_t step, const std::string& content) {
  const std::string event = field(event_time, fixed64, to_little_endian(wall_time())) +
                            field(event_step, varint, to_varint(step)) + content;
  const std::string length = to_little_endian<std::uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

// Passes on each record from `offset` to `end`, and advances `offset`. It stops before a torn
// record, and skips one that is damaged or too long to hold scalars.
void read_records(const Path& file, std::uint64_t& offset, std::uint64_t end,
                  const std::function<void(std::string_view)>& on_record) {
  constexpr std::size_t head = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  constexpr std::size_t frame = head + sizeof(std::uint32_t);
  constexpr std::size_t block_size = 256 << 10;  // a longer record is an image or a graph
  while (offset + frame <= end) {
    const std::string block = read_file(file, offset, block_size).value_or("");
    const std::uint64_t start = offset;
    while (offset - start + frame <= block.size()) {
      const auto record = std::string_view(block).substr(offset - start);
      const auto size = from_little_endian<std::uint64_t>(record);
      if (!has_checksum(record, sizeof size) || size > end || offset + frame + size > end) return;
      if (frame + size <= block_size) {
        if (frame + size > record.size()) break;
        if (has_checksum(record.substr(head), size)) on_record(record.substr(head, size));
      }
      offset += frame + size;
    }
    if (offset == start) return;
  }
}

template <class Real>
std::optional<double> one_real(std::string_view bytes) {
  if (bytes.size() != sizeof(Real)) return std::nullopt;
  return from_little_endian<Real>(bytes);
}

std::optional<double> scalar_of_tensor(std::string_view tensor) {
  std::uint64_t type = 0;
  std::string_view content;
  while (const auto part = take_field(tensor)) {
    if (part->number == tensor_shape && !part->bytes.empty()) return std::nullopt;
    if (part->number == tensor_type) type = part->integer;
    // A tensor has its numbers in one of three adjacent fields: raw bytes, floats or doubles.
    if (part->number >= tensor_content && part->number <= tensor_doubles) content = part->bytes;
  }
  if (type == float_tensor) return one_real<float>(content);
  return type == double_tensor ? one_real<double>(content) : std::nullopt;
}

// Gives the tags of one event file their keys. Programs give several curves one tag, and tell them
// apart by their folders.
class KeyMaker {
 public:
  KeyMaker(const Path& file, std::string_view subfolder) : subfolder_(subfolder) {
    for (const char* split : {"train", "val", "valid", "validation", "eval", "test"}) {
      if (file.parent_path().filename() == split) prefix_ = split + std::string("/");
    }
  }

  // add_scalars() makes a folder TAG_NAME or TAG/NAME for each curve, inside its writer's own.
  std::string operator()(std::string_view tag) const {
    std::string key(tag);
    if (subfolder_.size() > tag.size() + 1 &&
        (subfolder_.starts_with(key + '/') ||
         subfolder_.starts_with(replace_all(tag, "/", "_") + '_')))
      return key.append("/").append(subfolder_.substr(tag.size() + 1));
    return tag.starts_with(prefix_) ? key : prefix_ + key;
  }

 private:
  std::string_view subfolder_;
  std::string prefix_;
};

bool starts_a_session(std::string_view session) {
  while (const auto part = take_field(session)) {
    if (part->number == session_status) return part->integer == session_started;
  }
  return false;
}

void read_event(std::string_view event, const KeyMaker& key_of, const OnPoint& on_point) {
  std::int64_t step = 0;
  double time = NAN;
  std::string_view summary;
  std::string_view session;
  while (const auto part = take_field(event)) {
    if (part->number == event_time) time = one_real<double>(part->bytes).value_or(NAN);
    if (part->number == event_step) step = static_cast<std::int64_t>(part->integer);
    if (part->number == event_summary) summary = part->bytes;
    if (part->number == event_session) session = part->bytes;
  }
  if (starts_a_session(session)) on_point({.step = step, .kind = MetricPoint::Kind::purge});
  while (auto entry = take_field(summary)) {
    if (entry->number != summary_value) continue;
    std::string_view tag;
    std::optional<double> value;
    while (const auto part = take_field(entry->bytes)) {
      if (part->number == value_tag) tag = part->bytes;
      if (part->number == value_simple) value = one_real<float>(part->bytes);
      if (part->number == value_tensor) value = scalar_of_tensor(part->bytes);
    }
    const bool is_placeholder =
        tag.starts_with("_hparams_/") || (tag == "hp_metric" && value == -1);
    if (!value || is_placeholder) continue;
    const std::string renamed = is_step_key(tag) ? std::string(tag) + "_" : "";
    on_point({.key = key_of(renamed.empty() ? tag : renamed),
              .step = step,
              .value = *value,
              .time = time});
  }
}

}  // namespace

std::string event_file_start(std::int64_t step) {
  const std::string started = field(session_status, varint, to_varint(session_started));
  return event_record(0, field(event_version, sized, "brain.Event:2")) +
         event_record(step + 1, field(event_session, sized, started));
}

std::string scalars_event(std::int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [name, value] : scalars) {
    const std::string number = to_little_endian(static_cast<float>(value));
    summary += field(summary_value, sized,
                     field(value_tag, sized, name) + field(value_simple, fixed32, number));
  }
  return event_record(step, field(event_summary, sized, summary));
}

void read_event_file(const LogPart& part, std::string_view subfolder, LogPosition& position,
                     const OnPoint& on_point) {
  const KeyMaker key_of(part.file, subfolder);
  read_records(part.file, position.offset, part.end,
               [&](std::string_view event) { read_event(event, key_of, on_point); });
}

}  // namespace xrun::job
