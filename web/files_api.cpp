// Folders, whole files, and the pictures that jobs save by step.

#include <algorithm>
#include <map>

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

// Returns a path with a # in the place of its step, and that step. It is the last number that
// follows a word such as "step", or else the last of all.
std::pair<std::string, std::optional<std::size_t>> split_off_step(std::string path) {
  constexpr std::string_view digits = "0123456789";
  std::size_t start = std::string::npos;
  bool is_named = false;
  for (std::size_t at = 0; (at = path.find_first_of(digits, at)) != std::string::npos;
       at = path.find_first_not_of(digits, at)) {
    const std::string before =
        lower_case(path.substr(0, path.find_last_not_of("_-=/ .0123456789", at) + 1));
    const bool follows_name =
        path.find_first_of(digits, before.size()) == at &&
        (before.ends_with("step") || before.ends_with("epoch") || before.ends_with("iter"));
    if (follows_name || !is_named) start = at;
    is_named |= follows_name;
  }
  if (start == std::string::npos) return {path, std::nullopt};
  const std::size_t length = path.find_first_not_of(digits, start) - start;
  const auto step = parse_index(path.substr(start, length));
  return {path.replace(start, length, "#"), step};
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
  for (fs::recursive_directory_iterator entry(dir, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    if (++seen > most_entries) return false;
    if (entry->path().filename().native().starts_with('.')) entry.disable_recursion_pending();
    if (type_of_picture(entry->path()).empty()) continue;
    const Path path = entry->path().lexically_relative(dir);
    const auto [series, step] = split_off_step(without_noise(path));
    albums[name_for_page(series)][step.value_or(0)] = path;
  }
  return true;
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
