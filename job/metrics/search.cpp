// Finds the logs under a job's directory.

#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

constexpr std::size_t most_entries = 500'000;

std::optional<MetricsLog::Format> log_format(std::string_view file) {
  if (contains(file, ".tfevents.")) return MetricsLog::Format::tensorboard;
  if (file.front() != 'm' && file.front() != 'M') return std::nullopt;
  const std::string name = lower_case(file);
  if (name == "metrics.csv") return MetricsLog::Format::csv;
  return name == "metrics.jsonl" ? std::optional(MetricsLog::Format::lines) : std::nullopt;
}

// `folder` is empty, or ends in a slash.
MetricsLog log_in(const std::string& folder, std::string_view file, MetricsLog::Format format) {
  const std::string_view tag = MetricsLog::format_names.at(static_cast<std::size_t>(format));
  return {format, folder + std::string(file), folder + std::string(tag)};
}

class LogSearch {
 public:
  explicit LogSearch(const JobDir& dir) : dir_(dir) {}

  // The search is breadth first, so that it finds shallow logs before a deep tree uses up the
  // budget.
  FoundLogs run() && {
    found_.logs.push_back(log_in("", own_log_, MetricsLog::Format::lines));
    for (; !folders_.empty() && found_.entries < most_entries; folders_.pop_front())
      list(folders_.front());
    if (found_.entries >= most_entries) {
      found_.notices.push_back(fmt::format(
          "the search for metrics stopped after {} files. Keep bulky output in a hidden folder.",
          most_entries));
    }
    std::sort(found_.logs.begin() + 1, found_.logs.end(), [](const auto& a, const auto& b) {
      return a.format != b.format ? a.format < b.format
                                  : ::strverscmp(a.name.c_str(), b.name.c_str()) < 0;
    });
    return std::move(found_);
  }

 private:
  void list(const std::string& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir((dir_.path / folder).c_str()),
                                                      ::closedir);
    if (!listing && errno != ENOENT) note_unread(folder, std::strerror(errno));
    for (const dirent* entry = nullptr; listing && ++found_.entries < most_entries &&
                                        (entry = ::readdir(listing.get())) != nullptr;) {
      const std::string_view name = entry->d_name;
      // W&B keeps copies of event files.
      if (name.starts_with('.') || name == "wandb" || (folder.empty() && name == own_log_))
        continue;
      const int type = type_of(*entry, folder);
      if (type == DT_DIR) {
        folders_.push_back(folder + std::string(name) + '/');
      } else if (const auto format = log_format(name)) {
        add(log_in(folder, name, *format), folder, type);
      } else if (type == DT_LNK) {
        look_behind(folder + std::string(name));
      }
    }
  }

  // A linked folder may hold another run's logs, or those of all jobs, so none is taken for this
  // job's. The run's readers must know of them.
  void look_behind(const std::string& link) {
    namespace fs = std::filesystem;
    constexpr std::size_t most_behind_a_link = 2000;
    std::error_code error;
    if (!is_directory(dir_.path / link, error)) return;
    const Path target = canonical(dir_.path / link, error);
    const Path own = canonical(dir_.path, error);
    const bool is_hidden = contains("/" + target.lexically_relative(own).string(), "/.");
    if (target == own || (is_within(target, own) && !is_hidden) || !linked_.insert(target).second)
      return;
    fs::recursive_directory_iterator entry(target, fs::directory_options::skip_permission_denied,
                                           error);
    for (std::size_t seen = 0; !error && entry != fs::end(entry); entry.increment(error)) {
      ++found_.entries;
      if (++seen < most_behind_a_link && !log_format(entry->path().filename().native())) continue;
      return note_unread(link, fmt::format("it is a link to {}, which may not be this job's alone",
                                           target.string()));
    }
  }

  int type_of(const dirent& entry, const std::string& folder) const {
    struct stat facts{};
    if (entry.d_type != DT_UNKNOWN) return entry.d_type;
    ::lstat((dir_.path / folder / entry.d_name).c_str(), &facts);
    return static_cast<int>(IFTODT(facts.st_mode));
  }

  void add(MetricsLog log, const std::string& folder, int type) {
    const Path file = dir_.path / log.name;
    std::error_code dangles;
    // A link to a log in the job's own directory adds nothing, and any other may be another run's.
    if (type == DT_LNK && !is_within(canonical(file, dangles), canonical(dir_.path, dangles)))
      note_unread(log.name, "it is a link out of the job's directory");
    if (type != DT_REG) return;
    if (::access(file.c_str(), R_OK) != 0) return note_unread(log.name, std::strerror(errno));
    if (log.format == MetricsLog::Format::tensorboard) {
      event_folders_.insert(folder);
      for (std::size_t size = 0; size < folder.size(); size = folder.find('/', size) + 1) {
        if (event_folders_.contains(folder.substr(0, size)))
          log.subfolder = folder.substr(size, folder.size() - size - 1);
      }
    }
    found_.logs.push_back(std::move(log));
  }

  void note_unread(const std::string& name, std::string_view reason) {
    found_.notices.push_back(fmt::format("no metrics were read from ./{}: {}", name, reason));
  }

  const JobDir& dir_;
  std::string own_log_ = dir_.metrics().filename();
  FoundLogs found_;
  std::deque<std::string> folders_{""};
  std::set<std::string> event_folders_;
  std::set<Path> linked_;
};

}  // namespace

FoundLogs find_metrics_logs(const JobDir& dir) { return LogSearch(dir).run(); }

}  // namespace xrun::job
