#include "job/code/sources.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/code/manifest.hpp"

namespace xrun::job {
namespace {

// A folder that holds an entry of such a name has none of the project's code.
bool marks_foreign_folder(const std::string& name) {
  return name == "pyvenv.cfg" || name == "conda-meta" || name == ".hydra" || name == "sweep.json" ||
         name == "CACHEDIR.TAG" || name == "CMakeCache.txt" || name == "multirun.yaml";
}

bool names_foreign_folder(const std::string& name) {
  static const std::set<std::string> names{"__pycache__", "dist-packages", "lightning_logs",
                                           "mlruns",      "node_modules",  "site-packages",
                                           "wandb"};
  return name.starts_with('.') || names.contains(name);
}

struct Listing {
  std::vector<Path> sources;
  std::vector<Path> folders;
  std::size_t entries = 0;
  bool has_code = false;
  bool is_package = false;
  bool is_foreign = false;
};

Listing list_folder(const Path& folder) {
  constexpr std::size_t most_without_code = 2000;
  Listing listing;
  std::vector<Path> jsons;
  std::error_code unreadable;
  for (std::filesystem::directory_iterator entry(folder, unreadable), end;
       !unreadable && entry != end; entry.increment(unreadable)) {
    if (++listing.entries > most_without_code && !listing.has_code)
      return {.entries = listing.entries};
    const std::string name = entry->path().filename();
    listing.is_foreign |= marks_foreign_folder(name);
    listing.is_package |= name == "__init__.py";
    std::error_code gone;
    if (entry->is_directory(gone)) {
      if (!names_foreign_folder(name) && !entry->is_symlink(gone))
        listing.folders.push_back(entry->path());
    } else if (const FileKind kind = kind_of(entry->path()); kind != FileKind::data) {
      listing.has_code |= kind == FileKind::code;
      listing.sources.push_back(entry->path());
    } else if (name.ends_with(".json")) {
      jsons.push_back(entry->path());
    }
  }
  // A few JSON files beside code may be its settings.
  if (listing.has_code && jsons.size() <= 50)
    std::ranges::move(jsons, std::back_inserter(listing.sources));
  std::ranges::sort(listing.folders);
  return listing;
}

}  // namespace

bool is_installed(const Path& file) {
  const std::string& path = file.native();
  for (const char* folder : {"/bin/", "/etc/", "/lib/", "/sbin/", "/usr/bin/", "/usr/lib/",
                             "/usr/local/bin/", "/usr/local/lib/", "/usr/sbin/", "/usr/share/"}) {
    if (path.starts_with(folder)) return true;
  }
  if (contains(path, "/site-packages") || contains(path, "/dist-packages")) return true;
  std::error_code unreadable;
  const Path prefix = file.parent_path().parent_path();
  return file.parent_path().filename() == "bin" &&
         (exists(prefix / "pyvenv.cfg", unreadable) || exists(prefix / "conda-meta", unreadable) ||
          prefix.filename() == ".local");
}

FoundSources find_sources(const Path& folder, const Path& runs, bool packages_only) {
  // Folders with code are listed first. The others share this many entries.
  std::size_t entries_left = 20'000;
  FoundSources found;
  std::deque<Path> near_code{folder};
  std::deque<Path> others;
  while (!near_code.empty() || (!others.empty() && entries_left > 0)) {
    std::deque<Path>& queue = near_code.empty() ? others : near_code;
    const Path next = std::move(queue.front());
    queue.pop_front();
    if (next == runs || next == "/proc" || next == "/sys") continue;
    Listing listing = list_folder(next);
    if (!listing.has_code) entries_left -= std::min(entries_left, listing.entries + 1);
    if (next != folder && !listing.is_package && (listing.is_foreign || packages_only)) continue;
    if (found.files.size() + listing.sources.size() > FoundSources::most) {
      found.is_whole = !listing.has_code && found.is_whole;
      if (listing.has_code) break;
      continue;
    }
    std::ranges::move(listing.sources, std::back_inserter(found.files));
    std::ranges::move(listing.folders, std::back_inserter(listing.has_code ? near_code : others));
  }
  return found;
}

}  // namespace xrun::job
