#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace xrun::trainer {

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

// Knows ROOT/CLASS/..., ROOT/{train,val,test}/CLASS/..., and Tiny ImageNet's val_annotations.txt.
ImageListing list_images(const std::filesystem::path& root);

}  // namespace xrun::trainer
