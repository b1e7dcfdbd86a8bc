// The data sets of small grey images: the built-in digits, and those in MNIST's IDX files.

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <sstream>

#include "base/environment.hpp"
#include "trainer/built_in.hpp"
#include "trainer/files.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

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
  GrayImages(Source source, const Settings& settings)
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

  void read(std::int64_t index, Random* augmentation, std::span<float> input,
            std::span<float> target) const override {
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

  const std::vector<std::int64_t>& labels() const { return source_.labels; }
  Shape shape() const { return {1, source_.height, source_.width}; }

  // Data whose training split is all of the images, with classes named by their numbers.
  static Data as_data(const std::shared_ptr<GrayImages>& images) {
    Data data{.input = images->shape(),
              .train = Split::whole(images, std::ssize(images->labels())),
              .description = {{"mean", images->mean_}, {"std", images->deviation_}}};
    const auto last_class = std::ranges::max(images->labels());
    for (std::int64_t label = 0; label <= last_class; ++label) {
      data.classes.push_back(std::to_string(label));
    }
    return data;
  }

 private:
  Source source_;
  double mean_;
  double deviation_;
  std::int64_t shift_;
  bool flip_;
};

namespace fs = std::filesystem;

struct IdxPair {
  const char* images;
  const char* labels;
};
constexpr IdxPair kTrainPair{"train-images-idx3-ubyte", "train-labels-idx1-ubyte"};
constexpr IdxPair kTestPair{"t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};
constexpr std::array kIdxNames{kTrainPair.images, kTrainPair.labels, kTestPair.images,
                               kTestPair.labels};

// Returns an empty path if there is none. Some archivers unpack X-idx3-ubyte.gz as X.idx3-ubyte.
fs::path find_idx(const fs::path& folder, const std::string& name) {
  auto dotted = name;
  dotted[name.find("-idx")] = '.';
  for (const auto& candidate : {name, name + ".gz", dotted}) {
    if (std::error_code ignored; is_regular_file(folder / candidate, ignored)) {
      return folder / candidate;
    }
  }
  return {};
}

fs::path cache_folder() {
  const fs::path cache = environment_variable("XDG_CACHE_HOME");
  if (!cache.empty()) return cache / "xrun/data";
  const fs::path home = environment_variable("HOME");
  if (home.empty()) throw UsageError("HOME is not set; choose a folder with data.root");
  return home / ".cache/xrun/data";
}

fs::path idx_folder(const Settings& settings) {
  if (!settings.has("root") && settings.has("installed")) {
    auto folder = settings.path("installed");
    const auto is_there = [&](const char* name) { return !find_idx(folder, name).empty(); };
    if (std::ranges::all_of(kIdxNames, is_there)) return folder;
  }
  auto folder =
      settings.has("root") ? settings.path("root") : cache_folder() / settings.text("name");
  for (const std::string name : kIdxNames) {
    if (!find_idx(folder, name).empty()) continue;
    if (!settings.has("url")) {
      throw UsageError(fmt::format("{} has no {} or {}.gz; check data.root, or set data.url",
                                   folder.string(), name, name));
    }
    auto url = settings.text("url");
    if (!url.ends_with('/')) url += '/';
    url += name + ".gz";
    download_once(url, folder / (name + ".gz"), settings.text("md5." + name));
  }
  return folder;
}

struct IdxArray {
  Shape shape;
  std::string bytes;
};

IdxArray read_idx(const fs::path& path, std::size_t dimensions) {
  IdxArray array{{}, read_decompressed(path)};
  auto& bytes = array.bytes;
  const auto header = 4 * (1 + dimensions);
  const std::string magic{0, 0, 0x08, static_cast<char>(dimensions)};
  if (bytes.size() < header || !bytes.starts_with(magic)) {
    throw Error(fmt::format("{} is not an IDX file of bytes in {} dimension(s)", path.string(),
                            dimensions));
  }
  double promised = 1;  // cannot overflow
  for (std::size_t at = 4; at < header; at += 4) {
    const auto size = boost::endian::load_big_u32(reinterpret_cast<unsigned char*>(&bytes[at]));
    array.shape.push_back(size);
    promised *= static_cast<double>(size);
  }
  bytes.erase(0, header);
  if (bytes.empty() || promised != static_cast<double>(bytes.size())) {
    throw Error(fmt::format("{} holds {} bytes of data, but its header says {:.0f}; get it again",
                            path.string(), bytes.size(), promised));
  }
  return array;
}

std::shared_ptr<GrayImages> read_pair(const fs::path& folder, const IdxPair& pair,
                                      const Settings& settings) {
  auto images = read_idx(find_idx(folder, pair.images), 3);
  const auto labels = read_idx(find_idx(folder, pair.labels), 1);
  if (images.shape[0] != labels.shape[0]) {
    throw Error(fmt::format("{}: {} has {} images, but {} has {} labels", folder.string(),
                            pair.images, images.shape[0], pair.labels, labels.shape[0]));
  }
  GrayImages::Source source{std::move(images.bytes), {}, images.shape[1], images.shape[2], 255};
  for (const unsigned char label : labels.bytes) source.labels.push_back(label);
  return std::make_shared<GrayImages>(std::move(source), settings);
}

}  // namespace

// The build makes this from digits.csv.gz.
std::string_view embedded_digits();

// digits.csv.gz is the test set of E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten
// Digits" (1998), from the UCI Machine Learning Repository, as scikit-learn distributes it. A line
// is 64 pixels from 0 to 16, then the digit.
Data load_digits(const Settings& settings) {
  constexpr std::int64_t side = 8;
  GrayImages::Source source{.height = side, .width = side, .white = 16};
  const Fd file(memfd_create("digits", MFD_CLOEXEC));
  write_all(file, embedded_digits(), "the built-in digits");
  std::istringstream numbers(read_decompressed("/proc/self/fd/" + std::to_string(file.get())));
  for (int number = 0, column = 0; numbers >> number; numbers.ignore()) {
    if (++column % (side * side + 1) == 0) {
      source.labels.push_back(number);
    } else {
      source.pixels += static_cast<char>(number);
    }
  }
  const auto images = std::make_shared<GrayImages>(std::move(source), settings);
  auto data = GrayImages::as_data(images);
  data.test = data.train.hold_out(settings.fraction("test_fraction"), images->labels());
  data.val = data.train.hold_out(settings.fraction("val_fraction"), images->labels());
  return data;
}

Data load_idx(const Settings& settings) {
  const auto folder = idx_folder(settings);
  const auto train = read_pair(folder, kTrainPair, settings);
  auto data = GrayImages::as_data(train);
  auto test = GrayImages::as_data(read_pair(folder, kTestPair, settings));
  if (test.input != data.input || test.outputs() > data.outputs()) {
    throw Error(
        fmt::format("{}: the test images have another size or more classes than the "
                    "training images",
                    folder.string()));
  }
  data.test = std::move(test.train);
  data.val = data.train.hold_out(settings.fraction("val_fraction"), train->labels());
  return data;
}

}  // namespace xrun::trainer
