#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Reads and writes Protocol Buffers' wire format, so that the project needs no protobuf compiler.
namespace xrun::job::protobuf {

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

inline std::string to_varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

inline std::uint64_t take_varint(std::string_view& bytes) {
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
inline std::string field(int number, Wire wire, const std::string& value) {
  return to_varint(number << 3 | wire) + (wire == sized ? to_varint(value.size()) : "") + value;
}

struct Field {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;  // the value of a varint
  std::string_view bytes;     // the value of any other type
};

// Removes the first field from `message`. Returns nothing at the end, or if the field is cut off.
inline std::optional<Field> take_field(std::string_view& message) {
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

}  // namespace xrun::job::protobuf
