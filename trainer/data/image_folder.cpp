#include <algorithm>
#include <cmath>

#include "trainer/built_in.hpp"
#include "trainer/data/image.hpp"
#include "trainer/data/image_listing.hpp"

namespace xrun::trainer {
namespace {

// The steps that turn an image file into an input.
struct ImageTransform {
  explicit ImageTransform(const Settings& settings)
      : size(static_cast<int>(settings.integer("size", 1))),
        center_crop(settings.number("center_crop")),
        least_area(settings.has("augment.least_area") ? settings.fraction("augment.least_area")
                                                      : 1),
        flip(settings.flag("augment.flip")),
        mean(settings.numbers("mean")),
        deviation(settings.numbers("std")) {
    if (center_crop == 0 || center_crop > 1)
      settings.reject("center_crop", "above 0, and at most 1");
    if (mean.size() != Image::kChannels) settings.reject("mean", "3 numbers");
    if (deviation.size() != Image::kChannels || std::ranges::min(deviation) <= 0) {
      settings.reject("std", "3 numbers above 0");
    }
  }

  int size;
  double center_crop;
  double least_area;  // 1 for no random crop
  bool flip;
  std::vector<double> mean;
  std::vector<double> deviation;
};

Region central_square(const Image& image, double fraction) {
  const double side = std::min(image.width, image.height) * fraction;
  return {(image.width - side) / 2, (image.height - side) / 2, side, side};
}

// A crop of random area and aspect, as in Szegedy et al., "Going Deeper with Convolutions" (2014).
Region random_region(const Image& image, double least_area, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = random.uniform(least_area, 1) * image.width * image.height;
    const double aspect = std::pow(4.0 / 3, random.uniform(-1, 1));
    const double width = std::sqrt(area * aspect);
    const double height = std::sqrt(area / aspect);
    if (width > image.width || height > image.height) continue;
    return {random.uniform(0, image.width - width), random.uniform(0, image.height - height), width,
            height};
  }
  return central_square(image, 1);
}

class ImageFiles final : public Dataset {
 public:
  ImageFiles(LabelledFiles files, ImageTransform transform)
      : files_(std::move(files)), transform_(std::move(transform)) {}

  bool is_slow() const override { return true; }

  void read(std::int64_t index, Random* augmentation, std::span<float> input,
            std::span<float> target) const override {
    target[0] = static_cast<float>(files_.labels[index]);
    const auto image = read_image(files_.paths[index]);
    resample(image,
             augmentation != nullptr && transform_.least_area < 1
                 ? random_region(image, transform_.least_area, *augmentation)
                 : central_square(image, transform_.center_crop),
             transform_.size, input);
    if (augmentation != nullptr && transform_.flip && augmentation->coin()) {
      for (auto row = input.begin(); row != input.end(); row += transform_.size) {
        std::reverse(row, row + transform_.size);
      }
    }
    const auto plane_size = input.size() / Image::kChannels;
    for (std::size_t channel = 0; channel < Image::kChannels; ++channel) {
      const auto scale = static_cast<float>(1 / (255 * transform_.deviation[channel]));
      const auto black =
          static_cast<float>(-transform_.mean[channel] / transform_.deviation[channel]);
      for (auto& value : input.subspan(channel * plane_size, plane_size)) {
        value = value * scale + black;
      }
    }
  }

 private:
  LabelledFiles files_;
  ImageTransform transform_;
};

}  // namespace

Data load_image_folder(const Settings& settings) {
  const ImageTransform transform(settings);
  auto listing = list_images(settings.path("root"));
  const auto whole = [&](LabelledFiles& files) {
    const auto size = std::ssize(files.paths);
    return Split::whole(std::make_shared<ImageFiles>(std::move(files), transform), size);
  };
  const auto labels = listing.train.labels;
  Data data{.input = {Image::kChannels, transform.size, transform.size},
            .classes = listing.classes,
            .train = whole(listing.train),
            .val = whole(listing.val),
            .test = whole(listing.test)};
  if (data.test.size() == 0)
    data.test = data.train.hold_out(settings.fraction("test_fraction"), labels);
  if (data.val.size() == 0)
    data.val = data.train.hold_out(settings.fraction("val_fraction"), labels);
  for (const auto* key : {"size", "center_crop", "mean", "std"}) {
    data.description.emplace_back(key, settings.at(key));
  }
  return data;
}

}  // namespace xrun::trainer
