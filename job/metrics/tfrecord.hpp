#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/files.hpp"

// The framing of TensorBoard's event files: a length, then that many bytes, each with a checksum.
namespace xrun::job {

static_assert(std::endian::native == std::endian::little);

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

std::string to_tfrecord(std::string_view content);

// Passes on each record from `offset` on, and moves it. A torn record waits for the next call; one
// that is damaged, or too long to hold scalars, is skipped.
void read_tfrecords(const Path& file, std::uint64_t& offset,
                    const std::function<void(std::string_view)>& on_record);

}  // namespace xrun::job
