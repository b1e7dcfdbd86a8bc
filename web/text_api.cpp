// Logs and other text files, as a terminal would show them.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "web/api.hpp"
#include "web/cells.hpp"
#include "web/run_files.hpp"

namespace xrun::web {
namespace {

using job::Json;

constexpr std::uint64_t most_bytes = 64 << 20;  // of a file's end
constexpr std::size_t most_lines = 50'000;      // of one answer
constexpr std::size_t most_kept_texts = 4;

std::string read_part(const Fd& file, std::uint64_t start, std::uint64_t end) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()), start, end - start).value_or("");
}

// Only a rank's log is known never to change but at its end.
void catch_up(ShownText& text, const Fd& file, const struct stat& facts, bool only_grows) {
  const auto size = static_cast<std::uint64_t>(facts.st_size);
  if (std::exchange(text.version, version_of(facts)) == version_of(facts)) return;
  const bool goes_on = only_grows && std::exchange(text.inode, facts.st_ino) == facts.st_ino &&
                       size >= text.end && size - text.start < 2 * most_bytes;
  if (!goes_on) {
    text.screen = {};
    text.start = text.end = size - std::min(size, most_bytes);
    text.is_binary = !only_grows && read_part(file, 0, 4096).find('\0') != std::string::npos;
  }
  const std::string bytes = text.is_binary ? "" : read_part(file, text.end, size);
  text.screen.write(bytes);
  text.end += bytes.size();
}

// Returns the lines of one attempt, or all if none is named.
std::pair<std::size_t, std::size_t> span_of(const Scrollback& screen, int attempt) {
  const std::size_t all = screen.lines().size() - (screen.lines().back().empty() ? 1 : 0);
  if (attempt < 0) return {0, all};
  const auto own = screen.restarts().find(attempt);
  const auto next = screen.restarts().upper_bound(attempt);
  const std::size_t end = next == screen.restarts().end() ? all : next->second;
  // An attempt that has no mark has not had this rank, unless it began before what is read.
  const bool is_first = next == screen.restarts().begin();
  return {own != screen.restarts().end() ? own->second : is_first ? 0 : end, end};
}

}  // namespace

// Gives the last `count` lines, those around `line`, or the last that have `search` in them.
Response Api::text(const Request& request) {
  const RunFiles files(named_runs(request));
  const Path path = name_from_page(request.text("path"));
  const auto [file, facts] = files.open(path);
  const std::scoped_lock lock(texts_mutex_);
  const auto known = std::ranges::find(texts_, files.dir() / path, &ShownText::path);
  texts_.splice(texts_.begin(), texts_,
                known != texts_.end() ? known : texts_.insert(texts_.end(), {files.dir() / path}));
  if (texts_.size() > most_kept_texts) texts_.pop_back();
  ShownText& text = texts_.front();
  catch_up(text, file, facts, path.native().starts_with("logs/rank"));

  const std::vector<std::string>& lines = text.screen.lines();
  const std::size_t count = std::min(request.number<std::size_t>("count", 1000), most_lines);
  const std::string search = lower_case(request.text("search"));
  auto [first, end] = span_of(text.screen, request.number("attempt", -1));
  const std::size_t last = end;
  if (const auto line = request.number<std::size_t>("line", 0); line > 0 && search.empty())
    end = std::clamp(std::max(line + (count / 2), first + count), first, end);
  Json shown = Json::array();
  std::size_t row = end;
  while (row > first && shown.size() < count) {
    --row;
    if (search.empty() || contains(lower_case(lines[row]), search))
      shown.push_back(Json::array({row + 1, lines[row]}));
  }
  std::ranges::reverse(shown.get_ref<Json::array_t&>());
  return json_response({{"lines", std::move(shown)},
                        {"earlier", row - first},
                        {"later", last - end},
                        {"cut", text.start > 0 && row == 0},
                        {"binary", text.is_binary}});
}

}  // namespace xrun::web
