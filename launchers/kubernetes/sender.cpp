#include "launchers/kubernetes/sender.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "xrun/config/json.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr std::size_t block_size = 1 << 20;

Path spool_file(const job::JobDir& dir, std::string_view name) {
  return dir.path / fmt::format("{}{}", MetricsSpool::file_prefix, name);
}

}  // namespace

MetricsSpool::MetricsSpool(job::JobDir dir)
    : dir_(std::move(dir)), reader_(dir_, read_file(spool_file(dir_, "cursor")).value_or("")) {}

void MetricsSpool::update() {
  using config::Value;
  Value line;  // the points of one step, as long as no key comes twice
  std::optional<std::int64_t> step;
  int restarts = 0;
  const auto end_line = [&] {
    if (!line.is_null()) unwritten_ += config::to_json(std::exchange(line, {})) + '\n';
  };
  reader_.read([&](const job::MetricPoint& point) {
    if (point.step != step || point.restarts != restarts || line.child(point.key) != nullptr)
      end_line();
    step = point.step;
    restarts = point.restarts;
    if (line.is_null()) line = Value(step ? Value::Map{{"step", *step}} : Value::Map());
    if (restarts > 0) line.put(job::restarts_key, std::to_string(restarts));
    line.put(std::string(point.key), point.value);
  });
  end_line();
  if (unwritten_.empty()) return;
  AppendFile(spool_file(dir_, "metrics")).append(unwritten_);
  unwritten_.clear();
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
  for (const auto& [name, offset] : sent_) write_(encode_frames(name, offset, ""));
  send(events_file, dir_.events(), std::exchange(sent_[events_file], 0));
}

void Sender::send(const std::string& name, const Path& path, std::uint64_t end) {
  std::uint64_t& offset = sent_[name];
  while (offset < end) {
    const std::string bytes =
        read_file(path, offset, std::min<std::uint64_t>(end - offset, block_size)).value_or("");
    if (bytes.empty()) return;
    const std::string frames = encode_frames(name, offset, bytes);
    write_(frames);
    written_ += frames.size();
    offset += bytes.size();
  }
}

}  // namespace xrun::launchers::kubernetes
