#include "trainer/logging/tensorboard.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/units.hpp"
#include "job/metrics/tfrecord.hpp"

// An event file is a series of TFRecords, each holding one Event in Protocol Buffers' wire format.
// The few fields needed are encoded here, which spares the project a protobuf compiler.
namespace xrun::trainer {
namespace {

enum class Wire { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

enum Field {
  kEventWallTime = 1,
  kEventStep = 2,
  kEventFileVersion = 3,
  kEventSummary = 5,
  kEventSessionLog = 7,
  kSummaryValue = 1,
  kValueTag = 1,
  kValueScalar = 2,
  kSessionLogStatus = 1,
};
constexpr int kSessionStarted = 1;

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string field(Field number, Wire wire, const std::string& value) {
  return varint(number << 3 | static_cast<int>(wire)) +
         (wire == Wire::sized ? varint(value.size()) : "") + value;
}

// TensorBoard reads files in the order of their names, and attempts may run on hosts whose clocks
// differ, so the names count.
std::filesystem::path new_event_file(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (int number = 0;; ++number) {
    auto path = folder / fmt::format("events.out.tfevents.{:06}.xrun", number);
    if (!exists(path)) return path;
  }
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder, std::int64_t step)
    : path_(new_event_file(folder)), file_(open_file(path_, O_WRONLY | O_CREAT | O_EXCL)) {
  write_event(0, field(kEventFileVersion, Wire::sized, "brain.Event:2"));
  write_event(step + 1, field(kEventSessionLog, Wire::sized,
                              field(kSessionLogStatus, Wire::varint, varint(kSessionStarted))));
}

void TensorBoardWriter::write(std::int64_t step, const Metrics& scalars) {
  std::string summary;
  for (const auto& [name, value] : scalars) {
    summary += field(
        kSummaryValue, Wire::sized,
        field(kValueTag, Wire::sized, name) +
            field(kValueScalar, Wire::fixed32, job::to_little_endian(static_cast<float>(value))));
  }
  write_event(step, field(kEventSummary, Wire::sized, summary));
}

void TensorBoardWriter::write_event(std::int64_t step, const std::string& content) {
  const auto event = field(kEventWallTime, Wire::fixed64, job::to_little_endian(wall_time())) +
                     field(kEventStep, Wire::varint, varint(step)) + content;
  write_all(file_, job::to_tfrecord(event), path_);
}

}  // namespace xrun::trainer
