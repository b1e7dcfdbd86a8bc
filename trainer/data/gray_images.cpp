#include "trainer/data/gray_images.hpp"

#include <algorithm>

namespace xrun::trainer {

GrayImages::GrayImages(Source source, const Settings& settings)
    : source_(std::move(source)),
      mean_(settings.number("mean")),
      deviation_(settings.number("std")),
      shift_(settings.integer("augment.shift", 0)),
      flip_(settings.flag("augment.flip")) {
  if (deviation_ == 0) settings.reject("std", "above 0");
  if (shift_ >= std::min(source_.height, source_.width)) {
    settings.reject("augment.shift", "less than the images' height and width");
  }
}

void GrayImages::read(std::int64_t index, Random* augmentation, std::span<float> input,
                      std::span<float> target) const {
  target[0] = static_cast<float>(source_.labels[index]);
  const auto scale = static_cast<float>(1 / (source_.white * deviation_));
  const auto black = static_cast<float>(-mean_ / deviation_);
  const auto convert = [=](unsigned char pixel) {
    return static_cast<float>(pixel) * scale + black;
  };
  const auto image = std::string_view(source_.pixels).substr(index * input.size(), input.size());
  if (augmentation == nullptr || (shift_ == 0 && !flip_)) {
    std::ranges::transform(image, input.begin(), convert);
    return;
  }

  const auto height = source_.height;
  const auto width = source_.width;
  const auto down = augmentation->between(-shift_, shift_);
  const auto right = augmentation->between(-shift_, shift_);
  const bool mirrored = flip_ && augmentation->coin();
  std::ranges::fill(input, black);
  for (auto y = std::max<std::int64_t>(0, down); y < std::min(height, height + down); ++y) {
    const auto row = input.subspan(y * width, width);
    for (auto x = std::max<std::int64_t>(0, right); x < std::min(width, width + right); ++x) {
      row[x] = convert(image[(y - down) * width + x - right]);
    }
    if (mirrored) std::ranges::reverse(row);
  }
}

Data GrayImages::as_data(const std::shared_ptr<GrayImages>& images) {
  Data data{.input = images->shape(),
            .train = Split::whole(images, std::ssize(images->labels())),
            .description = {{"mean", images->mean_}, {"std", images->deviation_}}};
  const auto last_class = std::ranges::max(images->labels());
  for (std::int64_t label = 0; label <= last_class; ++label) {
    data.classes.push_back(std::to_string(label));
  }
  return data;
}

}  // namespace xrun::trainer
