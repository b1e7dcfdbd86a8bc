#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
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

// A part of a file's pixels, and where the region that was asked for lies in them.
struct Crop {
  Image image;
  Region region;
};

struct CropRequest {
  std::function<Region(int width, int height)> choose;
  int size = 0;  // the side that the region will be scaled to
  // Whether a JPEG may be decoded at a half, a quarter or an eighth, where that leaves `size`
  // pixels.
  bool may_reduce = false;
};

// Reads a JPEG or PNG of any colour type, whatever its name ends with. Transparency is dropped.
// Of a JPEG it decodes only what the region needs.
Crop read_crop(const std::filesystem::path& path, const CropRequest& request);

// Scales a region to three square planes of side `size`, with values from 0 to 255. The filter is
// bilinear, and widens when shrinking so that every pixel counts, as Pillow's does.
void resample(const Image& image, const Region& region, int size, std::span<float> planes);

}  // namespace xrun::trainer
