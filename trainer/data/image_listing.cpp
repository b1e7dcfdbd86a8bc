#include "trainer/data/image_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "trainer/files.hpp"
#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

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

}  // namespace xrun::trainer
