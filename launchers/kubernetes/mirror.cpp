#include "launchers/kubernetes/mirror.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <ranges>

#include "job/json.hpp"

namespace xrun::launchers::kubernetes {

XRUN_JSON_FIELDS(Mirror::Bookmark, pod, created, time)

namespace {

Path state_file(const job::JobDir& dir) { return dir.path / ".stream.json"; }

}  // namespace

Mirror::Mirror(job::JobDir dir)
    : dir_(std::move(dir)), saved_state_(read_file(state_file(dir_)).value_or("")) {
  const auto state = job::Json::parse(saved_state_, nullptr, false);
  if (!state.is_object()) return;
  bookmark = state.value("bookmark", bookmark);
  shifts_ = state.value("shifts", shifts_);
}

bool Mirror::take(const Frame& frame) {
  const std::uint64_t have = size_of(frame.file) - shifts_[frame.file];
  if (frame.offset > have) return false;
  if (const std::uint64_t known = have - frame.offset; known < frame.bytes.size()) {
    add(frame.file, std::string_view(frame.bytes).substr(known));
  }
  return true;
}

void Mirror::skip_to(const Frame& frame) {
  const std::uint64_t missing = frame.offset - (size_of(frame.file) - shifts_[frame.file]);
  add(frame.file, frame.file == metrics_file
                      ? "\n"
                      : fmt::format("\n--- xrun: the cluster dropped {} bytes ---\n", missing));
  shifts_[frame.file] = static_cast<std::int64_t>(size_of(frame.file) - frame.offset);
  save();
}

void Mirror::start_over() {
  write_files();
  for (const auto& [file, offset] : offsets()) {
    if (size_of(file) > 0) AppendFile(dir_.path / file).append("");  // ends a torn line
    sizes_.erase(file);
    shifts_[file] = static_cast<std::int64_t>(size_of(file));
  }
}

Offsets Mirror::offsets() {
  Offsets all{{events_file, 0}, {metrics_file, 0}};
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(dir_.logs(), missing)) {
    all[entry.path().lexically_relative(dir_.path)];
  }
  for (auto& [file, offset] : all) offset = size_of(file) - shifts_[file];
  return all;
}

std::uint64_t& Mirror::size_of(const std::string& file) {
  const auto [entry, is_new] = sizes_.try_emplace(file);
  if (is_new) entry->second = xrun::size_of(dir_.path / file);
  return entry->second;
}

void Mirror::add(const std::string& file, std::string_view bytes) {
  size_of(file) += bytes.size();
  unwritten_[file] += bytes;
}

void Mirror::write_files() {
  // If a write fails, the files' lengths are the truth again.
  const auto pieces = std::exchange(unwritten_, {});
  Offsets sizes = std::exchange(sizes_, {});
  if (!pieces.empty()) std::filesystem::create_directories(dir_.logs());
  for (const auto& [file, bytes] : pieces | std::views::reverse) {  // the events last
    const Path path = dir_.path / file;
    write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND), bytes, path);
  }
  sizes_ = std::move(sizes);
}

void Mirror::save() {
  write_files();
  std::string state = job::to_line({{"bookmark", bookmark}, {"shifts", shifts_}});
  if (state == saved_state_) return;
  std::filesystem::create_directories(dir_.path);
  write_atomically(state_file(dir_), state);
  saved_state_ = std::move(state);
}

}  // namespace xrun::launchers::kubernetes
