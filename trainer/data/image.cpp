#include "trainer/data/image.hpp"

#include <fmt/format.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "trainer/files.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

void check_size(std::int64_t width, std::int64_t height) {
  constexpr std::int64_t most_pixels = 200'000'000;
  if (width <= 0 || height <= 0 || width * height > most_pixels) {
    throw Error(fmt::format("it claims to have {}x{} pixels", width, height));
  }
}

Image blank_image(std::int64_t width, std::int64_t height, int channels) {
  check_size(width, height);
  return {static_cast<int>(width), static_cast<int>(height),
          std::vector<std::uint8_t>(width * height * channels)};
}

// Turns pixels of four channels into RGB, in place.
template <class Convert>
void drop_fourth_channel(Image& image, Convert convert) {
  auto& bytes = image.rgb;
  const auto pixels = bytes.size() / 4;
  for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
    const int fourth = bytes[4 * pixel + 3];
    for (std::size_t channel = 0; channel < Image::kChannels; ++channel) {
      bytes[Image::kChannels * pixel + channel] = convert(bytes[4 * pixel + channel], fourth);
    }
  }
  bytes.resize(Image::kChannels * pixels);
}

// Returns the pixels that resample() reads for a region, and a few for the upsampling of colours.
tjregion pixels_around(const Region& region, int size, int width, int height, int block_width) {
  const auto span = [size](double start, double length, int limit) {
    const double margin = (length / size) + 4;
    return std::pair(std::max(0, static_cast<int>(start - margin)),
                     std::min(limit, static_cast<int>(start + length + margin)));
  };
  auto [left, right] = span(region.left, region.width, width);
  const auto [top, bottom] = span(region.top, region.height, height);
  left -= left % block_width;
  return {left, top, right - left, bottom - top};
}

Crop decode_jpeg(const std::string& file, const CropRequest& request) {
  const std::unique_ptr<void, void (*)(tjhandle)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string reason = tj3GetErrorStr(decoder.get());
    // Files that every viewer shows have harmless flaws, but a missing end is missing pixels.
    if (tj3GetErrorCode(decoder.get()) == TJERR_FATAL || reason.starts_with("Premature end")) {
      throw Error(reason);
    }
  };
  const auto get = std::bind_front(tj3Get, decoder.get());
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  check(tj3DecompressHeader(decoder.get(), bytes, file.size()));
  tjregion part{0, 0, get(TJPARAM_JPEGWIDTH), get(TJPARAM_JPEGHEIGHT)};
  check_size(part.w, part.h);
  Region region = request.choose(part.w, part.h);
  if (const int sampling = get(TJPARAM_SUBSAMP); sampling >= 0 && get(TJPARAM_LOSSLESS) == 0) {
    tjscalingfactor scale{1, request.may_reduce ? 8 : 1};
    while (scale.denom > 1 && std::min(region.width, region.height) < request.size * scale.denom)
      scale.denom /= 2;
    for (double* length : {&region.left, &region.top, &region.width, &region.height})
      *length /= scale.denom;
    part = pixels_around(region, request.size, TJSCALED(part.w, scale), TJSCALED(part.h, scale),
                         TJSCALED(tjMCUWidth[sampling], scale));
    check(tj3SetScalingFactor(decoder.get(), scale));
    check(tj3SetCroppingRegion(decoder.get(), part));
    region.left -= part.x;
    region.top -= part.y;
  }
  const bool is_cmyk = get(TJPARAM_COLORSPACE) == TJCS_CMYK || get(TJPARAM_COLORSPACE) == TJCS_YCCK;
  auto image = blank_image(part.w, part.h, is_cmyk ? 4 : Image::kChannels);
  check(tj3Decompress8(decoder.get(), bytes, file.size(), image.rgb.data(), 0,
                       is_cmyk ? TJPF_CMYK : TJPF_RGB));
  // JPEG stores the inks inverted, as the light that each leaves.
  if (is_cmyk) drop_fourth_channel(image, [](int ink, int black) { return ink * black / 255; });
  return {std::move(image), region};
}

Image decode_png(const std::string& file) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_imagep)> release(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0)
    throw Error(png.message);
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // or 16-bit values would be taken for linear light
  auto image = blank_image(png.width, png.height, 4);
  if (png_image_finish_read(&png, nullptr, image.rgb.data(), 0, nullptr) == 0) {
    throw Error(png.message);
  }
  drop_fourth_channel(image, [](int color, int /*alpha*/) { return color; });
  return image;
}

// The source pixels from `first` on that make one output pixel.
struct Taps {
  int first;
  std::vector<float> weights;
};

std::vector<Taps> filter_taps(double start, double length, int source_size, int size) {
  const double step = length / size;
  const double radius = std::max(1.0, step);
  std::vector<Taps> all(size);
  for (int index = 0; auto& [first, weights] : all) {
    const double center = start + (index++ + 0.5) * step;
    first = std::max(0, static_cast<int>(std::lround(center - radius)));
    const int end = std::min(source_size, static_cast<int>(std::lround(center + radius)));
    for (int pixel = first; pixel < end; ++pixel) {
      weights.push_back(static_cast<float>(1 - std::abs(pixel + 0.5 - center) / radius));
    }
    const float total = std::reduce(weights.begin(), weights.end());
    for (auto& weight : weights) weight /= total;
  }
  return all;
}

}  // namespace

Crop read_crop(const std::filesystem::path& path, const CropRequest& request) {
  const auto file = read_decompressed(path);
  try {
    if (file.starts_with("\xff\xd8")) return decode_jpeg(file, request);
    if (!file.starts_with("\x89PNG")) throw Error("it is neither a JPEG nor a PNG");
    Crop whole{decode_png(file)};
    whole.region = request.choose(whole.image.width, whole.image.height);
    return whole;
  } catch (const Error& error) {
    throw Error(
        fmt::format("cannot decode {}: {}; replace or remove it", path.string(), error.what()));
  }
}

void resample(const Image& image, const Region& region, int size, std::span<float> planes) {
  constexpr std::size_t channels = Image::kChannels;
  const auto columns = filter_taps(region.left, region.width, image.width, size);
  const std::size_t left = columns.front().first;
  const auto right = columns.back().first + columns.back().weights.size();
  const auto plane_size = planes.size() / channels;

  // Rows are blended first, since that loop runs over adjacent bytes and so vectorises.
  // A pixel is then read as one vector of four, so the row has a float to spare.
  using Pixel = float __attribute__((vector_size(4 * sizeof(float))));
  const auto length = (right - left) * channels;
  std::vector<float> row(length + 1);
  for (auto out = planes.begin();
       const auto& rows : filter_taps(region.top, region.height, image.height, size)) {
    std::ranges::fill(row, 0);
    for (std::size_t y = rows.first; const float weight : rows.weights) {
      const auto* source = &image.rgb[(y++ * image.width + left) * channels];
      for (auto& sum : std::span(row).first(length)) sum += weight * static_cast<float>(*source++);
    }
    for (const auto& column : columns) {
      Pixel color{};
      for (auto at = (column.first - left) * channels; const float weight : column.weights) {
        Pixel pixel;
        std::memcpy(&pixel, &row[std::exchange(at, at + channels)], sizeof pixel);
        color += weight * pixel;
      }
      for (std::size_t channel = 0; channel < channels; ++channel) {
        out[static_cast<std::ptrdiff_t>(channel * plane_size)] = color[channel];
      }
      ++out;
    }
  }
}

}  // namespace xrun::trainer
