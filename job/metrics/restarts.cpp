#include "job/metrics/restarts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace xrun::job {
namespace {

std::string digest_before(const Path& file, std::uint64_t offset) {
  const std::uint64_t length = std::min<std::uint64_t>(offset, 256);
  return digest(read_file(file, offset - length, length).value_or(""));
}

// Returns the writer's name with a star for each part that is a version or holds a time.
std::string family_of(const std::string& writer) {
  constexpr auto times = std::to_array<std::string_view>(
      {"00-00-00", "00:00:00", "00_00_00", "00000000-0000", "00000000_0000", "0000000000"});
  std::vector<std::string> parts = split(writer, '/');
  for (std::string& part : parts) {
    std::string shape = part;
    std::ranges::replace_if(shape, is_digit, '0');
    if (shape.starts_with("version_0") ||
        std::ranges::any_of(times, std::bind_front(contains, shape)))
      part = "*";
  }
  return join(parts, "/");
}

// The logs of one folder and format.
struct LogFolder {
  std::vector<MetricsLog*> logs;
  std::set<std::size_t> written_in;  // the attempts, by their place among those that were noted

  std::size_t first_noted() const { return written_in.empty() ? SIZE_MAX : *written_in.begin(); }
  std::pair<std::size_t, int> start() const { return {first_noted(), logs[0]->first_attempt}; }
};

void note_writes(LogFolder& folder, const std::string& name, std::span<const LogEnds> ends) {
  std::uint64_t before = 0;
  for (std::size_t attempt = 0; attempt < ends.size(); ++attempt) {
    const auto end = ends[attempt].find(digest(name));
    const std::uint64_t size = end == ends[attempt].end() ? 0 : end->second.size;
    if (std::exchange(before, size) != size && size > 0) folder.written_in.insert(attempt);
  }
}

// If a family has one folder for all attempts, they lie within its logs. Otherwise each attempt is
// taken to have made as many folders.
void spread_over_unnoted_attempts(std::span<LogFolder> family, int unnoted) {
  const auto count = static_cast<int>(std::ranges::count(family, 0U, &LogFolder::first_noted));
  const int each = (count + unnoted) / (unnoted + 1);
  for (int place = 0; LogFolder& folder : family.first(count)) {
    for (MetricsLog* log : folder.logs) {
      log->first_attempt = place / each;
      log->unnoted_restarts = count == 1 ? unnoted : 0;
    }
    ++place;
  }
}

// An attempt's new folders continue the earlier ones in order, as those of ranks do. If it writes
// to an earlier folder, the program chooses the names, and a new one is a new series.
void continue_family(std::span<LogFolder> family, std::vector<std::string>& notices) {
  std::vector<std::string> writers;
  for (auto first = family.begin(); first != family.end();) {
    const auto end = std::ranges::upper_bound(family, first->start(), {}, &LogFolder::start);
    const bool reuses_names = first->first_noted() > 0 &&
                              std::any_of(family.begin(), first, [&](const LogFolder& earlier) {
                                return earlier.written_in.contains(first->first_noted());
                              });
    const std::size_t earlier = reuses_names ? 0 : writers.size();
    if (earlier > 1 && std::cmp_less(end - first, earlier)) {
      notices.push_back(fmt::format("after a restart, {} is taken to continue {}",
                                    Path(first->logs[0]->name).parent_path().string(),
                                    Path(writers[0]).parent_path().string()));
    }
    for (std::size_t place = 0; first != end; ++first, ++place) {
      if (place >= earlier) writers.push_back(first->logs[0]->writer);
      for (MetricsLog* log : first->logs)
        log->writer = place < earlier ? writers[place] : log->writer;
    }
  }
}

}  // namespace

bool LogEnd::still_holds_for(const Path& file) const {
  return last_bytes.empty() || last_bytes == digest_before(file, size);
}

void note_restart(const JobDir& dir) {
  std::vector<std::string> entries;
  for (const MetricsLog& log : find_metrics_logs(dir).logs) {
    const Path file = dir.path / log.name;
    if (const std::uint64_t size = size_of(file); size > 0)
      entries.push_back(fmt::format("{}:{}:{}", digest(log.name), size, digest_before(file, size)));
  }
  AppendFile file(dir.restarts());
  file.append(join(entries, " ") + '\n');
  if (!entries.empty()) file.sync();
}

std::vector<LogEnds> noted_restarts(const JobDir& dir) {
  std::vector<LogEnds> restarts;
  read_lines(dir.restarts(), 0, [&](std::string_view line) {
    LogEnds& ends = restarts.emplace_back();
    for (const std::string& entry : split(line, ' ')) {
      const auto parts = split(entry, ':');
      if (parts.size() == 3) ends[parts[0]] = {parse_index(parts[1]).value_or(0), parts[2]};
    }
  });
  return restarts;
}

std::vector<std::string> continue_writers(std::span<MetricsLog> logs, std::span<const LogEnds> ends,
                                          int unnoted) {
  std::vector<std::string> notices;
  if (ends.size() == 1 && unnoted == 0) return notices;
  std::map<std::string, std::vector<LogFolder>> families;
  std::map<std::string, std::size_t> places;  // of each writer, in its family
  for (MetricsLog& log : logs) {
    std::vector<LogFolder>& family = families[family_of(log.writer)];
    const auto [place, is_new] = places.try_emplace(log.writer, family.size());
    LogFolder& folder = is_new ? family.emplace_back() : family[place->second];
    folder.logs.push_back(&log);
    note_writes(folder, log.name, ends);
  }
  for (auto& [name, family] : families) {
    std::erase_if(family, [](const LogFolder& folder) { return folder.written_in.empty(); });
    std::ranges::stable_sort(family, {}, &LogFolder::first_noted);
    spread_over_unnoted_attempts(family, unnoted);
    continue_family(family, notices);
  }
  return notices;
}

}  // namespace xrun::job
