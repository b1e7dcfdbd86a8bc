// Folders, whole files, and the pictures that jobs save by step.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "web/api.hpp"
#include "web/cells.hpp"
#include "web/run_files.hpp"

namespace xrun::web {
namespace {

using job::Json;

Json entry_of(const std::string& name, const std::optional<struct stat>& facts) {
  const bool is_file = facts && S_ISREG(facts->st_mode);
  // "other" is also for a link that leads out, or nowhere.
  const char* kind = is_file ? "file" : facts && S_ISDIR(facts->st_mode) ? "folder" : "other";
  return {{"name", name_for_page(name)}, {"kind", kind}, {"size", is_file ? facts->st_size : 0}};
}

struct Picture {
  Path path;
  std::size_t step = 0;
  std::string series;         // its path, with a # in the place of the step
  std::string across_epochs;  // the same, with another in the place of an epoch
};

// The step is the last number that follows a word such as "step", or else the last of all.
Picture picture_at(const Path& path, const std::string& name) {
  constexpr std::string_view digits = "0123456789";
  std::size_t start = std::string::npos;
  std::size_t epoch = std::string::npos;
  int best_rank = 0;
  for (std::size_t at = 0; (at = name.find_first_of(digits, at)) != std::string::npos;
       at = name.find_first_not_of(digits, at)) {
    std::string word =
        lower_case(name.substr(0, name.find_last_not_of("_-=/ .0123456789", at) + 1));
    if (name.find_first_of(digits, word.size()) != at) word.clear();
    if (word.ends_with('s')) word.pop_back();
    const bool is_step =
        word.ends_with("step") || word.ends_with("iter") || word.ends_with("iteration");
    const int rank = is_step ? 2 : word.ends_with("epoch") ? 1 : 0;
    if (rank == 1) epoch = at;
    if (rank >= best_rank) std::tie(start, best_rank) = std::pair(at, rank);
  }
  if (start == std::string::npos) return {path, 0, name, name};
  const auto length_at = [&](std::size_t at) { return name.find_first_not_of(digits, at) - at; };
  const auto without = [&](const std::set<std::size_t, std::greater<>>& numbers) {
    std::string text = name;
    for (const std::size_t at : numbers) {
      if (at != std::string::npos) text.replace(at, length_at(at), "#");
    }
    return text;
  };
  return {path, parse_index(name.substr(start, length_at(start))).value_or(0), without({start}),
          without({start, epoch})};
}

// W&B names a picture KEY_STEP_DIGEST.png.
std::string without_noise(std::string path) {
  constexpr std::size_t digest_length = 20;
  if (const std::size_t media = path.find("/files/media/images/"); media != std::string::npos) {
    path = "wandb" + path.substr(path.find("/images/", media));
    const std::size_t mark = path.rfind('_');
    if (mark != std::string::npos && path.find('.', mark) == mark + 1 + digest_length)
      path.erase(mark, 1 + digest_length);
  }
  return path;
}

// Has each series' pictures by step.
using Albums = std::map<std::string, std::map<std::size_t, Path>>;

// Returns false if there were too many files to see all.
bool find_pictures(const Path& dir, Albums& albums) {
  namespace fs = std::filesystem;
  constexpr std::size_t most_entries = 100'000;
  std::error_code error;
  std::size_t seen = 0;
  std::vector<Picture> pictures;
  for (fs::recursive_directory_iterator entry(dir, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    if (++seen > most_entries) break;
    if (entry->path().filename().native().starts_with('.')) entry.disable_recursion_pending();
    if (type_of_picture(entry->path()).empty()) continue;
    const Path path = entry->path().lexically_relative(dir);
    pictures.push_back(picture_at(path, without_noise(path)));
  }
  // Where the steps start again in each epoch, each epoch is a series.
  std::set<std::pair<std::string, std::size_t>> taken;
  std::set<std::string> repeating;
  for (const Picture& each : pictures) {
    if (!taken.emplace(each.across_epochs, each.step).second) repeating.insert(each.across_epochs);
  }
  for (const auto& [path, step, series, across_epochs] : pictures)
    albums[name_for_page(repeating.contains(across_epochs) ? series : across_epochs)][step] = path;
  return seen <= most_entries;
}

}  // namespace

Response Api::folder(const Request& request) {
  constexpr std::size_t most_entries = 2000;
  const RunFiles files(named_runs(request));
  const Path path = name_from_page(request.text("path"));
  const std::string search = lower_case(request.text("search"));
  std::vector<std::string> names = files.names(path);
  std::erase_if(names,
                [&](const std::string& name) { return !contains(lower_case(name), search); });
  const auto offset = request.number<std::size_t>("offset", 0);
  const std::size_t limit = std::min(request.number("limit", most_entries), most_entries);
  Json entries = Json::array();
  for (std::size_t i = offset; i < names.size() && entries.size() < limit; ++i)
    entries.push_back(entry_of(names[i], files.status(path / names[i])));
  return json_response({{"entries", entries}, {"total", names.size()}});
}

Response Api::file(const Request& request) {
  const std::string path = name_from_page(request.text("path"));
  auto [fd, facts] = RunFiles(named_runs(request)).open(path);
  const std::string type = type_of_picture(path);
  return {.type = type.empty() ? "application/octet-stream" : type,
          .headers = {{"Content-Disposition", "attachment"}},
          .file = std::move(fd),
          .file_size = static_cast<std::uint64_t>(facts.st_size)};
}

Response Api::version(const Request& request) {
  return json_response(
      version_of(RunFiles(named_runs(request)).open(name_from_page(request.text("path"))).second));
}

Response Api::pictures(const Request& request) {
  std::map<std::string, Albums> by_run;
  std::map<std::string, std::size_t> sizes;
  bool is_whole = true;
  for (const results::Run& run : named_runs(request)) {
    is_whole &= find_pictures(RunFiles({run}).dir(), by_run[run.name()]);
    for (const auto& [series, album] : by_run[run.name()]) sizes[series] += album.size();
  }
  Json json{{"all", Json::array()},
            {"series", request.text("series")},
            {"runs", Json::object()},
            {"whole", is_whole}};
  for (const auto& [series, size] : sizes) json["all"].push_back(series);
  if (!sizes.empty() && !sizes.contains(request.text("series")))
    json["series"] =
        std::ranges::max_element(sizes, {}, [](const auto& each) { return each.second; })->first;
  for (auto& [run, albums] : by_run) {
    Json& own = json["runs"][run] = Json::array();
    for (const auto& [step, path] : albums[json["series"]])
      own.push_back(Json::array({step, name_for_page(path.native())}));
  }
  return json_response(json);
}

}  // namespace xrun::web
