#include "trainer/checkpoint/checkpoints.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "trainer/files.hpp"
#include "trainer/supervision.hpp"

namespace xrun::trainer {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr auto kLastFile = "last.pt";
constexpr auto kPreviousFile = "previous.pt";
constexpr auto kModelSection = "state_dict";

std::string best_file(const Progress::Result& result) {
  return fmt::format("best-{:08}.pt", result.step);
}

std::string optimizer_section(const std::string& name) { return "optimizer." + name; }

// Returns nothing if the file is missing or damaged. It renames a damaged one, with a notice.
std::optional<Archive> read_if_intact(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  try {
    auto archive = read_archive(file);
    const config::Value values(archive.values);
    const auto* format = values.find("xrun_format");
    if (format == nullptr || !archive.is_verified) {
      throw DamagedFile(fmt::format("{} is damaged: its checksum is wrong", file.string()));
    }
    if (format->as_int() > kFormat) {
      throw Error(fmt::format("{} has format {}, and this trainer reads up to {}; use a newer one",
                              file.string(), format->as_int(), kFormat));
    }
    return archive;
  } catch (const DamagedFile& damage) {
    const auto aside = fs::path(file) += ".damaged";
    fs::rename(file, aside);
    notice(fmt::format("{}; keeping it as {} and falling back", damage.what(),
                       aside.filename().string()));
    return std::nullopt;
  }
}

}  // namespace

Checkpoints::Checkpoints(fs::path folder, const Data& data, Replica& replica, Optimizer& optimizer,
                         Group& group)
    : folder_(std::move(folder)),
      data_(data),
      replica_(replica),
      optimizer_(optimizer),
      group_(group) {}

Progress Checkpoints::resume() {
  const auto own = group_.rank() == 0 ? load_newest() : Progress();
  auto progress = Progress::from_value(group_.broadcast_value(own.to_value()));
  if (progress.step > 0) {
    replica_.share_state(group_);
    for (const auto& entry : optimizer_.state()) group_.broadcast(entry.second);
  }
  return progress;
}

Progress Checkpoints::load_newest() {
  fs::create_directories(folder_);
  data_digest_ = data_.digest();
  for (const auto* name : {kLastFile, kPreviousFile}) {
    const auto file = folder_ / name;
    auto archive = read_if_intact(file);
    if (!archive) continue;
    const config::Value values(archive->values);
    if (const auto size = values.at("train_samples").as_int(); size != data_.train.size()) {
      throw Error(fmt::format(
          "{} was trained on {} samples, but the data now has {}; restore the data, or start a "
          "new run with that file as model.weights",
          file.string(), size, data_.train.size()));
    }
    if (const auto* digest = values.child("data_digest"); digest && *digest != data_digest_) {
      throw Error(fmt::format(
          "the data has changed since {} was trained on it; restore the data, or start a new run "
          "with that file as model.weights",
          file.string()));
    }
    copy_tensors(archive->tensors[kModelSection], replica_.state(), file);
    for (const auto& [kind, flat] : optimizer_.state()) {
      copy_tensors(archive->tensors[optimizer_section(kind)], replica_.views(flat), file);
    }
    auto progress = Progress::from_value(values.at("progress"));
    notice(fmt::format("resuming from {} after step {}", name, progress.step));
    return progress;
  }
  return {};
}

void Checkpoints::save_last(const Progress& progress) const {
  if (group_.rank() != 0) return;
  auto archive = snapshot(progress);
  for (const auto& [kind, flat] : optimizer_.state()) {
    archive.tensors[optimizer_section(kind)] = replica_.views(flat);
  }
  const auto staged = stage(archive);
  if (const auto last = folder_ / kLastFile, previous = folder_ / kPreviousFile; exists(last)) {
    // With a link, last.pt never goes missing. Not every file system has them.
    fs::remove(previous);
    std::error_code no_link;
    fs::create_hard_link(last, previous, no_link);
    if (no_link) fs::rename(last, previous);
  }
  publish(staged, kLastFile);

  for (const auto& entry : fs::directory_iterator(folder_)) {
    const auto name = entry.path().filename().string();
    if (name.starts_with("best-") && name.ends_with(".pt") &&
        name.find_first_not_of("0123456789", 5) == name.size() - 3 &&
        std::ranges::find(progress.best, name, best_file) == progress.best.end()) {
      fs::remove(entry);
    }
  }
}

void Checkpoints::save_best(const Progress& progress) const {
  if (group_.rank() == 0) publish(stage(snapshot(progress)), best_file({progress.step}));
}

void Checkpoints::load_best(const Progress& progress) {
  if (group_.rank() == 0) {
    std::string source = "the final weights";
    for (const auto& result : progress.best) {
      const auto file = folder_ / best_file(result);
      if (auto archive = read_if_intact(file)) {
        copy_tensors(archive->tensors[kModelSection], replica_.state(), file);
        source = best_file(result);
        break;
      }
    }
    notice("testing " + source);
  }
  replica_.share_state(group_);
}

Archive Checkpoints::snapshot(const Progress& progress) const {
  auto description = data_.description;
  description.emplace_back(
      "classes", config::Value(config::Value::List(data_.classes.begin(), data_.classes.end())));
  Archive archive;
  archive.tensors[kModelSection] = replica_.state();
  archive.values = {{"xrun_format", kFormat},
                    {"progress", progress.to_value()},
                    {"train_samples", data_.train.size()},
                    {"data_digest", data_digest_},
                    {"data", config::Value(std::move(description))}};
  return archive;
}

fs::path Checkpoints::stage(const Archive& archive) const {
  auto staged = folder_ / "writing.tmp";
  try {
    write_archive(staged, archive);
  } catch (const Error& error) {
    std::error_code ignored;
    fs::remove(staged, ignored);
    throw Error(fmt::format("cannot save a checkpoint: {}", error.what()));
  }
  return staged;
}

void Checkpoints::publish(const fs::path& staged, const std::string& name) const {
  fs::rename(staged, folder_ / name);
  sync_to_disk(open_file(folder_, O_RDONLY | O_DIRECTORY), folder_);
}

}  // namespace xrun::trainer
