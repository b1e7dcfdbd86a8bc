// The data set that is a folder of image files for each class.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/text.hpp"
#include "trainer/built_in.hpp"
#include "trainer/data/image.hpp"
#include "trainer/files.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

namespace fs = std::filesystem;

struct LabelledFiles {
  std::vector<std::string> paths;
  std::vector<std::int64_t> labels;
};

// The images below a folder, in the same order on every machine. A split that the folder does not
// have, or has without labels, is empty.
struct ImageListing {
  std::vector<std::string> classes;
  LabelledFiles train;
  LabelledFiles val;
  LabelledFiles test;
};

// Clutter is a hidden entry such as .ipynb_checkpoints, or what macOS adds to an archive.
bool is_clutter(const fs::path& path) {
  const auto name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX";
}

bool is_named_like_an_image(const fs::path& path) {
  const auto extension = lower_case(path.extension().string());
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

std::vector<std::string> subfolders(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && !is_clutter(entry)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> images_below(const fs::path& folder) {
  std::vector<std::string> paths;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink);
  for (; entry != end(entry); ++entry) {
    if (is_clutter(*entry)) {
      entry.disable_recursion_pending();
    } else if (is_named_like_an_image(*entry) && !entry->is_directory()) {
      paths.push_back(entry->path());
    }
    heartbeat();
  }
  std::ranges::sort(paths);
  return paths;
}

std::int64_t label_of(const std::string& name, const std::vector<std::string>& classes,
                      const std::string& place) {
  const auto found = std::ranges::lower_bound(classes, name);
  if (found == classes.end() || *found != name) {
    throw Error(fmt::format("{}: the training images have no class '{}'", place, name));
  }
  return found - classes.begin();
}

LabelledFiles list_by_folder(const fs::path& folder, const std::vector<std::string>& classes) {
  LabelledFiles files;
  for (const auto& name : subfolders(folder)) {
    const auto label = label_of(name, classes, folder);
    const auto paths = images_below(folder / name);
    files.paths.insert(files.paths.end(), paths.begin(), paths.end());
    files.labels.resize(files.paths.size(), label);
  }
  return files;
}

// A line is an image's name, its class, and a bounding box.
LabelledFiles list_by_annotations(const fs::path& annotations,
                                  const std::vector<std::string>& classes) {
  LabelledFiles files;
  std::istringstream lines(read_decompressed(annotations));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const auto place = fmt::format("{}:{}", annotations.string(), ++number);
    std::string image;
    std::string name;
    std::istringstream(line) >> image >> name;
    if (image.empty()) continue;
    const auto path = annotations.parent_path() / "images" / image;
    if (!exists(path)) throw Error(fmt::format("{}: there is no {}", place, path.string()));
    files.paths.push_back(path);
    files.labels.push_back(label_of(name, classes, place));
  }
  return files;
}

LabelledFiles list_held_out(const fs::path& root, std::initializer_list<const char*> names,
                            const std::vector<std::string>& classes) {
  for (const auto* name : names) {
    const auto folder = root / name;
    if (!is_directory(folder)) continue;
    const auto is_class = [&](const auto& sub) { return std::ranges::binary_search(classes, sub); };
    if (std::ranges::any_of(subfolders(folder), is_class)) return list_by_folder(folder, classes);
    if (const auto annotations = folder / "val_annotations.txt"; exists(annotations)) {
      return list_by_annotations(annotations, classes);
    }
    notice(fmt::format("{} has no folder of a class, so it is not used", folder.string()));
  }
  return {};
}

// Takes ROOT/CLASS/..., ROOT/{train,val,test}/CLASS/..., and Tiny ImageNet's val_annotations.txt.
ImageListing list_images(const fs::path& root) {
  if (!is_directory(root)) {
    throw UsageError(fmt::format("there is no folder {}; check data.root", root.string()));
  }
  // A folder `train` that holds only images is a class (pictures of trains). Beside `val` or `test`
  // it is a split that lacks its labels.
  const auto has = [&](const char* name) { return is_directory(root / name); };
  const bool has_splits = has("train") && (!subfolders(root / "train").empty() || has("val") ||
                                           has("valid") || has("validation") || has("test"));
  const auto train = has_splits ? root / "train" : root;
  ImageListing listing{.classes = subfolders(train)};
  listing.train = list_by_folder(train, listing.classes);
  if (listing.classes.size() < 2 || listing.train.paths.empty()) {
    throw UsageError(
        fmt::format("{} must have a folder of JPEG or PNG images for each of at least 2 classes",
                    train.string()));
  }
  if (has_splits) {
    listing.val = list_held_out(root, {"val", "valid", "validation"}, listing.classes);
    listing.test = list_held_out(root, {"test"}, listing.classes);
  }
  return listing;
}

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

Region central_square(double width, double height, double fraction) {
  const double side = std::min(width, height) * fraction;
  return {(width - side) / 2, (height - side) / 2, side, side};
}

// A crop of random area and aspect, as in Szegedy et al., "Going Deeper with Convolutions" (2014).
Region random_region(double whole_width, double whole_height, double least_area, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = random.uniform(least_area, 1) * whole_width * whole_height;
    const double aspect = std::pow(4.0 / 3, random.uniform(-1, 1));
    const double width = std::sqrt(area * aspect);
    const double height = std::sqrt(area / aspect);
    if (width > whole_width || height > whole_height) continue;
    return {random.uniform(0, whole_width - width), random.uniform(0, whole_height - height), width,
            height};
  }
  return central_square(whole_width, whole_height, 1);
}

class ImageFiles final : public Dataset {
 public:
  ImageFiles(LabelledFiles files, ImageTransform transform)
      : files_(std::move(files)), transform_(std::move(transform)) {}

  bool is_slow() const override { return true; }

  // A file's time is left out, since copies of the data have other times.
  std::string identity(std::int64_t index) const override {
    const fs::path file = files_.paths[index];
    return fmt::format("{} {} {}", files_.labels[index], size_of(file), file.filename().string());
  }

  void read(std::int64_t index, Random* augmentation, std::span<float> input,
            std::span<float> target) const override {
    target[0] = static_cast<float>(files_.labels[index]);
    const bool is_random = augmentation != nullptr && transform_.least_area < 1;
    const auto choose = [&](int width, int height) {
      return is_random ? random_region(width, height, transform_.least_area, *augmentation)
                       : central_square(width, height, transform_.center_crop);
    };
    // Evaluation decodes at full scale, so that it sees what Pillow would give.
    const auto [image, region] =
        read_crop(files_.paths[index], {choose, transform_.size, is_random});
    resample(image, region, transform_.size, input);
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
