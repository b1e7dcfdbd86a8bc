#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "xrun/types.hpp"

namespace xrun::job {

// What the name of a file or a folder says about it as a checkpoint.
class CheckpointName {
 public:
  explicit CheckpointName(const Path& path) : name_(lower_case(path.filename().string())) {
    std::string letters = name_;
    std::ranges::replace_if(letters, [](char c) { return !is_letter(c); }, ' ');
    words_ = split(letters, ' ');
    std::erase(words_, "");
  }

  // `words` has spaces between them. Only whole words count.
  bool has_any(std::string_view words) const {
    const std::vector<std::string> wanted = split(words, ' ');
    return std::ranges::find_first_of(words_, wanted) != words_.end();
  }

  // Hugging Face's Trainer gives its folders such names.
  bool is_numbered_folder() const {
    constexpr std::string_view start = "checkpoint-";
    return name_.starts_with(start) && parse_index(name_.substr(start.size()));
  }
  // Whether it is one checkpoint, even if it is a folder.
  bool is_whole() const { return name_.ends_with(".ckpt") || is_numbered_folder(); }

  bool has_ending_of_tensors() const {
    const auto endings = {".ckpt", ".pt", ".pth", ".pth.tar", ".safetensors", ".keras"};
    return std::ranges::any_of(endings, [this](const char* end) { return name_.ends_with(end); }) ||
           (name_.ends_with(".bin") && has_any("model"));
  }
  bool is_of_other_tensors() const {
    return !is_whole() &&
           has_any(
               "pred preds predictions logits embeddings features outputs results metrics samples "
               "labels dataset cache optim optimizer scheduler scaler rng args");
  }
  bool is_of_a_model() const {
    return has_any("ckpt checkpoint model weights best last latest final epoch step") &&
           !is_of_other_tensors();
  }
  // A save that has not finished, or one that the trainer has set aside.
  bool is_unusable() const { return has_any("tmp partial damaged"); }

 private:
  std::string name_;
  std::vector<std::string> words_;
};

}  // namespace xrun::job
