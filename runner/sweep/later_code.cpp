#include "runner/sweep/later_code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "job/code/snapshot.hpp"
#include "xrun/error.hpp"

namespace xrun::runner {
namespace {

using job::CodeCapture;
using job::CodeMode;

void tell_of_changes(const job::CodeManifest& manifest, const Tell& tell) {
  const auto changed = std::ranges::find_if(manifest.files, [](const auto& entry) {
    const job::FrozenFile& file = entry.second;
    return (file.counts || file.kind == job::FileKind::program) && !file.matches(entry.first);
  });
  if (changed == manifest.files.end()) return;
  tell(
      fmt::format("the code has changed since ({} for one), and the run keeps its own. "
                  "--code=current takes today's.",
                  manifest.name_of(changed->first)));
}

// Returns nothing, and tells why, if the run's code is lost.
std::optional<CodeCapture> own_code(const job::SweepDir& sweep, const job::JobSpec& spec,
                                    const std::optional<job::CodeVersion>& version,
                                    const Tell& tell) {
  std::optional<CodeCapture> own = version ? CodeCapture::of_stored(sweep, *version) : std::nullopt;
  try {
    if (!own && !spec.runs_users_files()) throw Error("its program was not frozen");
    if (!own) own = CodeCapture::rebuilt(sweep, spec, version);
    tell_of_changes(own->manifest(), tell);
  } catch (const Error& error) {
    tell(fmt::format("the run's own code cannot be rebuilt ({}), so today's runs and is recorded",
                     error.what()));
  }
  return own;
}

bool has_snapshot_of_format_1(const job::SweepDir& sweep, const job::JobSpec& spec) {
  return !spec.original_text.empty() && Path(spec.xrun) == sweep.programs() / "xrun";
}

// A spec of format 1 has no mode. Only nodes that see its folder have its working directory.
bool has_frozen_code(const job::JobSpec& spec) {
  if (!spec.original_text.empty())
    return spec.resources.workdir.starts_with('/') &&
           spec.meeting.token_file == Path(spec.dir).parent_path() / "token";
  return spec.code.mode != CodeMode::unseen && spec.code.mode != CodeMode::live;
}

}  // namespace

CodeCapture code_for_rerun(const job::SweepDir& sweep, const job::JobSpec& spec, CodeChoice choice,
                           const Tell& tell) {
  const bool is_unseen =
      spec.original_text.empty() ? spec.code.mode == CodeMode::unseen : !has_frozen_code(spec);
  std::optional<CodeCapture> own;
  if (choice == CodeChoice::own && !is_unseen && spec.code.mode != CodeMode::live) {
    const auto ran = job::CodeRecord::read(sweep.job(spec.index)).version;
    own = own_code(sweep, spec, ran ? ran : job::CodeVersion::read(sweep), tell);
  }
  if (!own) return {std::filesystem::current_path(), sweep.path.parent_path()};
  if (spec.xrun_version != job::xrun_version() && !own->version().program.empty()) {
    tell(fmt::format("the run's programs are of xrun {}, so today's take their place",
                     spec.xrun_version));
    own->drop_programs();
  }
  return std::move(*own);
}

void choose_code_for_resume(const job::SweepDir& sweep, std::vector<int> jobs,
                            bool with_later_trials, CodeChoice choice, const Tell& tell) {
  std::map<std::string, job::CodeVersion> next;  // by the suffix of the version so far
  if (with_later_trials) jobs.push_back(job::later_trials);
  for (const int index : jobs) {
    const job::JobSpec spec = job::read_spec(sweep.spec(std::max(index, 0)));
    if (has_snapshot_of_format_1(sweep, spec) && choice == CodeChoice::current) {
      throw UsageError(
          "this run is tied to the snapshot of an earlier xrun. 'xrun rerun --code=current' starts "
          "it anew with today's code.");
    }
    if (!has_frozen_code(spec) ||
        (has_snapshot_of_format_1(sweep, spec) && index != job::later_trials))
      continue;
    const auto so_far = job::CodeVersion::of_job(sweep, index);
    const auto [entry, is_new] = next.try_emplace(so_far ? so_far->suffix : "");
    job::CodeVersion& version = entry->second;
    if (is_new) {
      auto code = choice == CodeChoice::own ? own_code(sweep, spec, so_far, tell) : std::nullopt;
      if (code && so_far && !code->version().is_rebuilt) {
        version = *so_far;
        continue;
      }
      if (!code) code = CodeCapture::of_today(sweep, spec);
      std::ranges::for_each(code->notices(), tell);
      sync_to_disk(code->save(sweep, false));
      version = code->version();
      const auto first = job::CodeVersion::read(sweep);
      const auto first_files = first ? first->read_manifest(sweep) : std::nullopt;
      if (first_files && first->commit == version.commit &&
          first_files->has_same_files(code->manifest()))
        version = *first;
      if (spec.code.mode == CodeMode::snapshot && spec.runs_users_files())
        job::make_snapshot(sweep, version, code->manifest(), {spec.resources.workdir});
    }
    if (!so_far || so_far->suffix != version.suffix) version.choose_for(sweep, index);
  }
}

}  // namespace xrun::runner
