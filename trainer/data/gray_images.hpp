#pragma once

#include <string>

#include "xrun/trainer/dataset.hpp"
#include "xrun/trainer/settings.hpp"

namespace xrun::trainer {

// Small grey images in memory, a byte for each pixel.
class GrayImages final : public Dataset {
 public:
  struct Source {
    std::string pixels;
    std::vector<std::int64_t> labels;
    std::int64_t height;
    std::int64_t width;
    int white;
  };

  // Reads `mean`, `std` and `augment` from the settings.
  GrayImages(Source source, const Settings& settings);

  void read(std::int64_t index, Random* augmentation, std::span<float> input,
            std::span<float> target) const override;

  const std::vector<std::int64_t>& labels() const { return source_.labels; }
  Shape shape() const { return {1, source_.height, source_.width}; }

  // Data whose training split is all of the images, with classes named by their numbers.
  static Data as_data(const std::shared_ptr<GrayImages>& images);

 private:
  Source source_;
  double mean_;
  double deviation_;
  std::int64_t shift_;
  bool flip_;
};

}  // namespace xrun::trainer
