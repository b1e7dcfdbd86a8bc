#include "job/code/version.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "job/json.hpp"
#include "xrun/error.hpp"

namespace xrun::job {

XRUN_JSON_FIELDS(CodeVersion, suffix, commit, dirty, problem, store, manifest, taken, folders,
                 program, trainer, is_rebuilt)

std::optional<CodeVersion> CodeVersion::read(const SweepDir& sweep, const std::string& suffix) {
  const auto text = read_file(sweep.code_version(suffix));
  try {
    return text ? std::optional(Json::parse(*text).get<CodeVersion>()) : std::nullopt;
  } catch (const Json::exception& error) {
    throw Error(
        fmt::format("{} is damaged: {}", sweep.code_version(suffix).string(), error.what()));
  }
}

std::optional<CodeVersion> CodeVersion::of_job(const SweepDir& sweep, int index) {
  return read(sweep, read_file(sweep.chosen_code(index)).value_or(""));
}

void CodeVersion::write(const SweepDir& sweep) const {
  write_atomically(sweep.code_version(suffix), to_line(*this));
}

void CodeVersion::choose_for(const SweepDir& sweep, int index) const {
  write_atomically(sweep.chosen_code(index), suffix);
}

CodeStore CodeVersion::store_near(const SweepDir& sweep) const {
  const CodeStore beside(sweep.path.parent_path() / Path(store).filename());
  return ::access(beside.file(manifest).c_str(), R_OK) == 0 ? beside : CodeStore(store);
}

std::optional<CodeManifest> CodeVersion::read_manifest(const SweepDir& sweep) const {
  return CodeManifest::read(store_near(sweep), manifest);
}

void free_unused_code(const Path& root) {
  namespace fs = std::filesystem;
  const CodeStore store = CodeStore::of_user(root);
  store.free_all_but([&] {
    std::set<std::string> used;
    std::error_code no_sweep;
    for (const auto& sweep : fs::directory_iterator(root)) {
      for (const auto& entry : fs::directory_iterator(sweep.path(), no_sweep)) {
        const std::string name = entry.path().stem();
        if (entry.path().extension() != ".json" || !name.starts_with("code")) continue;
        const auto version = CodeVersion::read({sweep.path()}, name.substr(4));
        if (!version || !used.insert(version->manifest).second) continue;
        const CodeManifest manifest =
            CodeManifest::read(store, version->manifest).value_or(CodeManifest());
        for (const auto& [path, file] : manifest.files) used.insert(file.digest);
      }
    }
    return used;
  });
}

CodeRecord CodeRecord::read(const JobDir& dir) {
  CodeRecord record;
  read_events(dir.code_record(), 0, [&](const std::string& /*name*/, const Json& line) {
    const auto version = line.at("version").get<std::optional<CodeVersion>>();
    const auto suffix = [](const auto& any) { return any && !any->is_rebuilt ? any->suffix : ""; };
    if (suffix(version) != suffix(record.version)) record.since_attempt = line.at("attempt");
    record.version = version;
    record.is_unseen |= line.at("unseen").get<bool>();
    record.changed.merge(line.at("changed").get<std::set<std::string>>());
    record.inputs.merge(line.at("inputs").get<std::map<std::string, std::string>>());
  });
  return record;
}

void CodeRecord::append_to(const JobDir& dir, int attempt) const {
  AppendFile(dir.code_record())
      .append(event_line("code", {{"attempt", attempt},
                                  {"version", version},
                                  {"unseen", is_unseen},
                                  {"changed", changed},
                                  {"inputs", inputs}}));
}

std::vector<std::string> CodeRecord::notices() const {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> notices;
  if (since_attempt > 0) {
    notices.push_back(fmt::format("the attempts before number {} ran other code", since_attempt));
  }
  if (is_unseen)
    notices.emplace_back("its node could not read the frozen code, so what it ran is not known");
  if (!changed.empty()) {
    const std::size_t more = changed.size() - std::min(changed.size(), most_named);
    notices.push_back(
        fmt::format("it may have read what changed after submission and could not be frozen: {}{}",
                    fmt::join(changed | std::views::take(most_named), ", "),
                    more > 0 ? fmt::format(" and {} more", more) : ""));
  }
  return notices;
}

std::optional<std::string> version_if_older(const Path& path, double time) {
  namespace fs = std::filesystem;
  constexpr std::size_t most_entries = 2000;
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  std::set<Path> files;
  if (!is_folder) files.insert(path);
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry) && files.size() < most_entries; entry.increment(error)) {
    if (entry->path().filename() == "__pycache__") entry.disable_recursion_pending();
    files.insert(entry->path());
  }
  std::string facts;
  for (const Path& file : files) {
    const auto status = FileStatus::of(file);
    if (status && static_cast<double>(status->modified) / 1e9 > time) return std::nullopt;
    if (status) facts += fmt::format("{} {} {} ", file.string(), status->size, status->modified);
  }
  return is_folder ? digest(facts) : version_of(path, "-");
}

std::string version_of(const Path& file, const std::string& like) {
  constexpr std::uint64_t largest_digested = 16 << 20;
  std::error_code missing;
  if (is_directory(file, missing)) return version_if_older(file, INFINITY).value_or("");
  const auto status = FileStatus::of(file);
  if (!status) return "missing";
  const bool is_digested =
      like.empty() ? status->size <= largest_digested && !status->is_private : !contains(like, "-");
  return is_digested ? file_digest(file) : fmt::format("{}-{}", status->size, status->modified);
}

}  // namespace xrun::job
