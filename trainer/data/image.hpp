#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace xrun::trainer {

struct Image {
  static constexpr int kChannels = 3;

  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;  // row after row, pixel after pixel
};

// A rectangle in pixels, which need not be whole numbers.
struct Region {
  double left;
  double top;
  double width;
  double height;
};

// Reads a JPEG or PNG of any colour type, whatever its name ends with. Transparency is dropped.
Image read_image(const std::filesystem::path& path);

// Scales a region to three square planes of side `size`, with values from 0 to 255. The filter is
// bilinear, and widens when shrinking so that every pixel counts, as Pillow's does.
void resample(const Image& image, const Region& region, int size, std::span<float> planes);

}  // namespace xrun::trainer
