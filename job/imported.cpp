#include "job/imported.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "xrun/error.hpp"

namespace xrun::job {
namespace {

bool is_present(const Path& path) { return ::access(path.c_str(), F_OK) == 0; }

bool holds_hydras_settings(const Path& folder) {
  return is_present(folder / "overrides.yaml") && is_present(folder / "hydra.yaml");
}

// The first of these is the file that the tool writes when the run starts.
std::vector<Path> files_of_config(const ForeignRun& run) {
  if (run.tool == ForeignRun::Tool::lightning)
    return {run.settings / "hparams.yaml", run.settings / "config.yaml"};
  return {run.settings / "config.yaml", run.settings / "overrides.yaml",
          run.settings / "hydra.yaml"};
}

}  // namespace

std::optional<ForeignRun> ForeignRun::at(const Path& folder) {
  namespace fs = std::filesystem;
  if (is_present(JobDir{folder}.manifest()) && is_present(JobDir{folder}.lease())) return {};
  if (is_present(folder / ".hydra/config.yaml")) return {{Tool::hydra, folder, folder / ".hydra"}};
  bool has_metrics = false;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    has_metrics = has_metrics || name == "metrics.csv" || contains(name, ".tfevents.");
    // `hydra.output_subdir` gives that folder another name.
    if (std::error_code gone; entry->is_directory(gone) && holds_hydras_settings(entry->path()))
      return {{Tool::hydra, folder, entry->path()}};
  }
  const bool is_version = folder.filename().string().starts_with("version_");
  const bool has_hparams = is_present(folder / "hparams.yaml");
  const bool is_in_logs = folder.parent_path().filename() == "lightning_logs";
  // A logger's `version` may be any name, and a model may have no hyperparameters.
  if (((is_version || has_hparams || is_in_logs) && has_metrics) ||
      (is_version && (has_hparams || is_present(folder / "checkpoints"))))
    return {{Tool::lightning, folder, folder}};
  return {};
}

std::string ForeignRun::signature() const {
  std::string digests;
  for (const Path& file : files_of_config(*this)) digests += digest(read_file(file).value_or(""));
  return digest(digests);
}

std::int64_t ForeignRun::written() const {
  struct stat facts{};
  if (::stat(files_of_config(*this).front().c_str(), &facts) != 0) ::stat(folder.c_str(), &facts);
  return facts.st_mtime;
}

std::optional<Origin> Origin::read(const SweepDir& sweep, int index) {
  const auto text = read_file(sweep.origin(index));
  if (!text) return {};
  const std::vector<std::string> fields = split(*text, '\0');
  if (fields.size() < 4 || !Path(fields[0]).is_absolute())
    throw Error(sweep.origin(index).string() + " is damaged");
  return Origin{fields[0], fields[1], static_cast<std::int64_t>(parse_index(fields[2]).value_or(0)),
                fields[3]};
}

void Origin::write(const SweepDir& sweep, int index) const {
  write_atomically(sweep.origin(index), fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0',
                                                    folder.string(), signature, written, problem));
}

bool Origin::is_intact() const try {
  const auto run = ForeignRun::at(folder);
  return run && run->signature() == signature;
} catch (const Error&) {
  return false;  // this user may not read it
}

bool is_imported(const SweepDir& sweep) { return is_present(sweep.origin(0)); }

void refuse_if_imported(const SweepDir& sweep, std::string_view command) {
  if (!is_imported(sweep)) return;
  throw UsageError(fmt::format(
      "cannot {} {}: it was imported, so xrun knows neither its program nor its code. 'xrun show' "
      "gives a run's overrides, to start it anew with 'xrun run'.",
      command, sweep.name()));
}

}  // namespace xrun::job
