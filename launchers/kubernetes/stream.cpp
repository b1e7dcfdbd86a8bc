#include "launchers/kubernetes/stream.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "base/text.hpp"
#include "job/json.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr std::size_t most_bytes_in_frame = 2048;

bool is_streamed(std::string_view file) {
  constexpr std::string_view head = "logs/rank";
  constexpr std::string_view tail = ".log";
  if (file == events_file || file == metrics_file) return true;
  return file.starts_with(head) && file.ends_with(tail) &&
         parse_index(file.substr(head.size(), file.size() - head.size() - tail.size()));
}

void append_escaped(std::string& text, std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n' || byte == '\\') {
      text += byte == '\n' ? "\\n" : "\\\\";
    } else if (byte >= ' ' && byte <= '~') {
      text += byte;
    } else {
      fmt::format_to(std::back_inserter(text), "\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
}

std::optional<std::string> unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t mark = 0; (mark = text.find('\\')) != std::string_view::npos;) {
    bytes += text.substr(0, mark);
    text.remove_prefix(mark + 1);
    unsigned char code = 0;
    if (text.starts_with('n') || text.starts_with('\\')) {
      bytes += text.front() == 'n' ? '\n' : '\\';
      text.remove_prefix(1);
    } else if (text.size() >= 3 && text.front() == 'x' &&
               std::from_chars(&text[1], &text[1] + 2, code, 16).ptr == &text[1] + 2) {
      bytes += static_cast<char>(code);
      text.remove_prefix(3);
    } else {
      return std::nullopt;
    }
  }
  return bytes.append(text);
}

constexpr std::size_t block_size = 1 << 20;

Path spool_file(const job::JobDir& dir, std::string_view name) {
  return dir.path / fmt::format("{}{}", MetricsSpool::file_prefix, name);
}

Path state_file(const job::JobDir& dir) { return dir.path / ".stream.json"; }

}  // namespace

std::string encode_frames(std::string_view file, std::uint64_t offset, std::string_view bytes,
                          std::optional<int> job) {
  std::string text;
  do {
    if (job) text += std::to_string(*job);
    std::string_view piece = bytes.substr(0, most_bytes_in_frame);
    piece = piece.substr(0, std::min(piece.find('\n'), piece.size()) + 1);
    fmt::format_to(std::back_inserter(text), "@{} {} ", file, offset);
    append_escaped(text, piece);
    text += '\n';
    offset += piece.size();
    bytes.remove_prefix(piece.size());
  } while (!bytes.empty());
  return text;
}

std::optional<Frame> decode_frame(std::string_view line) {
  const auto job = parse_index(line.substr(0, line.find('@')));
  if (job) line.remove_prefix(std::min(line.find('@'), line.size()));
  const std::size_t first = line.find(' ');
  const std::size_t second = line.find(' ', first + 1);
  if (!line.starts_with('@') || second == std::string_view::npos) return std::nullopt;
  const std::string_view file = line.substr(1, first - 1);
  const auto offset = parse_index(line.substr(first + 1, second - first - 1));
  auto bytes = unescape(line.substr(second + 1));
  if (!is_streamed(file) || !offset || !bytes) return std::nullopt;
  return Frame{std::string(file), *offset, std::move(*bytes), job};
}

std::string encode_ending(int job, job::Outcome outcome) {
  if (outcome.failure)
    outcome.failure->reason.resize(std::min(outcome.failure->reason.size(), most_bytes_in_frame));
  return fmt::format("{}!{}", job, job::to_line(outcome));
}

std::optional<std::pair<int, job::Outcome>> decode_ending(std::string_view line) try {
  const std::size_t mark = line.find('!');
  const auto job = parse_index(line.substr(0, mark));
  if (!job || mark == std::string_view::npos) return std::nullopt;
  return std::pair(static_cast<int>(*job),
                   job::Json::parse(line.substr(mark + 1)).get<job::Outcome>());
} catch (const job::Json::exception&) {
  return std::nullopt;
}

void write_to_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    throw_system_error("write to standard output");
  }
}

MetricsSpool::MetricsSpool(job::JobDir dir)
    : dir_(std::move(dir)), reader_(dir_, read_file(spool_file(dir_, "cursor")).value_or("")) {}

void MetricsSpool::update() {
  reader_.read([this](const job::MetricPoint& point) { unwritten_.add(point); });
  for (const std::string& notice : reader_.notices()) {
    if (reader_.job_has_ended() && told_.insert(notice).second)
      unwritten_.add({.key = notice, .kind = job::MetricPoint::Kind::notice});
  }
  if (unwritten_.lines().empty()) return;
  AppendFile(spool_file(dir_, "metrics")).append(unwritten_.lines());
  unwritten_.lines().clear();
  write_atomically(spool_file(dir_, "cursor"), reader_.cursor());
}

void Sender::send_updates(const std::function<void()>& gather_metrics) {
  const std::uint64_t events = size_of(dir_.events());
  if (gather_metrics) gather_metrics();
  for (int rank = 0; std::filesystem::exists(dir_.log(rank)); ++rank) {
    send(job::JobDir().log(rank), dir_.log(rank), size_of(dir_.log(rank)));
  }
  const Path metrics = spool_file(dir_, "metrics");
  send(metrics_file, metrics, size_of(metrics));
  send(events_file, dir_.events(), events);
}

void Sender::send_summary() {
  constexpr std::uint64_t short_log = 256 << 10;
  if (written_ < short_log) return;
  for (const auto& [name, offset] : sent_) write_(encode_frames(name, offset, "", job_));
  send(events_file, dir_.events(), std::exchange(sent_[events_file], 0));
}

void Sender::send(const std::string& name, const Path& path, std::uint64_t end) {
  std::uint64_t& offset = sent_[name];
  while (offset < end) {
    const std::string bytes =
        read_file(path, offset, std::min<std::uint64_t>(end - offset, block_size)).value_or("");
    if (bytes.empty()) return;
    const std::string frames = encode_frames(name, offset, bytes, job_);
    write_(frames);
    written_ += frames.size();
    offset += bytes.size();
  }
}

XRUN_JSON_FIELDS(Mirror::Bookmark, pod, created, time)

Mirror::Mirror(job::JobDir dir, config::Mask mask)
    : dir_(std::move(dir)),
      mask_(std::move(mask)),
      saved_state_(read_file(state_file(dir_)).value_or("")) {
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
  // The new directory counts its attempts from 0 again.
  const std::size_t attempts = job::read_history(dir_).attempts.size();
  for (std::size_t noted = job::noted_restarts(dir_).size(); noted < attempts; ++noted)
    job::note_restart(dir_);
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
    if (path.parent_path() == dir_.logs()) guards_[file].before_writing(path, bytes, mask_);
    write_file(path, bytes, O_APPEND);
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
