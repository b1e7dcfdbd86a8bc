#include "job/metrics/tfrecord.hpp"

#include <array>

namespace xrun::job {
namespace {

std::uint32_t masked_crc32c(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      std::uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82f63b78 : 0);
      entries[byte] = crc;
    }
    return entries;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ table[(crc ^ byte) & 255];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::string with_checksum(std::string_view bytes) {
  return std::string(bytes) + to_little_endian(masked_crc32c(bytes));
}

// Whether the first `size` bytes are followed by their checksum.
bool has_checksum(std::string_view bytes, std::size_t size) {
  return masked_crc32c(bytes.substr(0, size)) ==
         from_little_endian<std::uint32_t>(bytes.substr(size));
}

}  // namespace

std::string to_tfrecord(std::string_view content) {
  return with_checksum(to_little_endian<std::uint64_t>(content.size())) + with_checksum(content);
}

void read_tfrecords(const Path& file, std::uint64_t& offset,
                    const std::function<void(std::string_view)>& on_record) {
  constexpr std::size_t head = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  constexpr std::size_t frame = head + sizeof(std::uint32_t);
  constexpr std::size_t block_size = 256 << 10;  // a longer record is an image or a graph
  const std::uint64_t file_size = size_of(file);
  if (file_size < offset) offset = 0;
  while (offset + frame <= file_size) {
    const std::string block = read_file(file, offset, block_size).value_or("");
    const std::uint64_t start = offset;
    while (offset - start + frame <= block.size()) {
      const auto record = std::string_view(block).substr(offset - start);
      const auto size = from_little_endian<std::uint64_t>(record);
      if (!has_checksum(record, sizeof size) || size > file_size ||
          offset + frame + size > file_size)
        return;
      if (frame + size <= block_size) {
        if (frame + size > record.size()) break;
        if (has_checksum(record.substr(head), size)) on_record(record.substr(head, size));
      }
      offset += frame + size;
    }
    if (offset == start) return;
  }
}

}  // namespace xrun::job
