#include "node/attempt_code.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "base/shell.hpp"
#include "base/text.hpp"
#include "job/code/capture.hpp"
#include "job/code/snapshot.hpp"
#include "job/code/sources.hpp"
#include "node/bridge.hpp"
#include "node/shell_script.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

using job::CodeMode;
using job::FileKind;

// With these flags Python ignores PYTHONPATH or sitecustomize.
bool isolates_python(const std::string& word) {
  return word == "-I" || word == "-E" || word == "-S";
}

}  // namespace

AttemptCode::AttemptCode(const job::JobSpec& spec, const Placement& placement, bool is_recorded)
    : spec_(spec), placement_(placement), sweep_{Path(spec.dir).parent_path()} {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  started_ = (now.tv_sec * 1'000'000'000) + now.tv_nsec;
  if (spec.code.mode == CodeMode::uploaded) return;  // the node has no other
  if (spec.code.mode == CodeMode::unseen && spec.original_text.empty()) return;
  if (const auto version = job::CodeVersion::of_job(sweep_, spec.index)) {
    version_ = *version;
    manifest_ = version_.read_manifest(sweep_);
  }
  if (!is_recorded) return;
  if (manifest_ && spec.code.mode == CodeMode::live && placement.files.rank == 0)
    follow_live_files();
  if (!version_.suffix.empty()) record_.version = version_;
  record_.is_unseen = !manifest_ && spec.code.mode != CodeMode::unseen;
  // An earlier attempt's line must not stand for this one.
  if (record_.version || record_.is_unseen || size_of(job::JobDir{spec.dir}.code_record()) > 0)
    record();
}

void AttemptCode::follow_live_files() {
  const auto is_as_it_was = [](const auto& entry) {
    return !entry.second.counts || entry.second.matches(entry.first);
  };
  if (std::ranges::all_of(manifest_->files, is_as_it_was)) return;
  job::CodeCapture today = job::CodeCapture::of_today(sweep_, spec_);
  sync_to_disk(today.save(sweep_, false));
  version_ = today.version();
  manifest_ = today.manifest();
}

Path AttemptCode::in_snapshot(const Path& original) const {
  return job::place_in_snapshot(sweep_.snapshot(version_.suffix), manifest_->root, original);
}

void AttemptCode::redirect(ProcessOptions& program) {
  if (!manifest_) return;
  if (!spec_.runs_users_files()) {
    if (version_.program.empty()) return;
    const bool is_trainer = spec_.recipe.kind == job::ProgramKind::trainer;
    program.argv.front() =
        sweep_.programs(version_.suffix) / (is_trainer ? job::trainer_program : "xrun");
    return;
  }
  const bool is_live = spec_.code.mode == CodeMode::live;
  if (!is_live) redirect_named_files(program);
  if (spec_.code.mode == CodeMode::snapshot) enter_snapshot(program);
  const Path manifest = version_.store_near(sweep_).file(version_.manifest);
  tell_bridge(program.environment, "manifest", manifest.native());
  tell_bridge(program.environment, "live", fmt::to_string(is_live));
  tell_bridge(program.environment, "started", fmt::to_string(started_));
}

void AttemptCode::enter_snapshot(ProcessOptions& program) {
  job::make_snapshot(sweep_, version_, *manifest_, {program.directory});
  program.directory = in_snapshot(program.directory);
  program.environment["PWD"] = program.directory;
  if (spec_.inputs.empty()) return;
  const Path for_bridge = placement_.files.arguments();
  std::vector<std::string> arguments = split(read_file(for_bridge).value_or(""), '\0');
  for (const job::FolderOption& folder : spec_.inputs.front().folders) {
    if (folder.path.empty()) continue;
    std::ranges::replace(program.argv, folder.path, in_snapshot(folder.path).string());
    std::ranges::replace(arguments, folder.path, in_snapshot(folder.path).string());
  }
  write_atomically(for_bridge, join(arguments, std::string_view("\0", 1)), 0600);
}

void AttemptCode::redirect_named_files(ProcessOptions& program) {
  nested_.emplace(*manifest_, version_.store_near(sweep_), sweep_.scripts());
  const std::vector<std::string> words = program.argv;
  for (std::size_t i = words.size(); i-- > 0;) {
    std::size_t flags = i;
    while (flags > 0 && words[flags - 1].starts_with('-')) --flags;
    const bool follows_shell = flags > 0 && is_shell(words[flags - 1]);
    if (follows_shell && flags < i && words[i - 1].ends_with('c')) {
      program.argv[i] = nested_->redirect(words[i]);
    } else {
      redirect_word(program, i, follows_shell);
    }
  }
  const std::set<std::string> written = names_written_by(nested_->texts());
  tell_bridge(program.environment, "written", join({written.begin(), written.end()}, "/"));
}

void AttemptCode::redirect_word(ProcessOptions& program, std::size_t place, bool follows_shell) {
  std::vector<std::string>& argv = program.argv;
  const std::string word = argv[place];
  const std::size_t start = word.starts_with('-') ? word.find('=') + 1 : 0;
  if ((place == 0 && !contains(word, "/")) || word.size() > PATH_MAX) return;
  const Path file = frozen_file_at(program.directory / word.substr(start));
  // A frozen file may be run whatever the mode of its original.
  const bool is_there = ::access(file.c_str(), F_OK) == 0;
  if (file.empty() || (place == 0 && is_there && ::access(file.c_str(), X_OK) != 0)) return;

  const FileKind kind = manifest_->find(file)->kind;
  const auto shell = place == 0 ? shell_of(text_of(file, 256)) : std::nullopt;
  const bool has_bridge = spec_.code.has_bridge && std::ranges::none_of(argv, isolates_python);
  const bool starts_python = Path(argv.front()).filename().string().starts_with("python");
  const bool is_pythons =
      file.extension() == ".py" ? is_there || place > 0 : starts_python && kind == FileKind::config;
  if (spec_.code.mode == CodeMode::snapshot && is_within(file, manifest_->root)) {
    if (shell || follows_shell) nested_->take_text(text_of(file));
    if (word[start] == '/') argv[place] = word.substr(0, start) + in_snapshot(file).string();
  } else if (shell || follows_shell) {
    source_frozen_script(argv, place, file, shell.value_or(std::vector<std::string>()));
  } else if (kind != FileKind::data && (!has_bridge || !is_pythons)) {
    argv[place] = word.substr(0, start) + frozen_name(file).value_or(word.substr(start)).string();
  }
}

// Returns nothing unless the path leads to a frozen file that the job has named.
Path AttemptCode::frozen_file_at(const Path& path) const {
  const Path file = job::name_in(*manifest_, path);
  const bool is_named = spec_.code.named.contains(file) || !spec_.original_text.empty();
  return manifest_->find(file) && is_named ? file : Path();
}

std::string AttemptCode::text_of(const Path& file, std::size_t most) const {
  return read_file(version_.store_near(sweep_).file(manifest_->find(file)->digest), 0, most)
      .value_or("");
}

// A shell reads its script bit by bit, so an edit would reach it even after its start. It sources a
// copy instead, with the script's own name as $0.
void AttemptCode::source_frozen_script(std::vector<std::string>& argv, std::size_t place,
                                       const Path& file, std::vector<std::string> shell) {
  const auto asks_for_its_caller = [this](const auto& entry) {
    return entry.first.ends_with("sh") && contains(text_of(entry.first), "BASH_SOURCE[1]");
  };
  const std::string frozen = text_of(file);
  const std::string text = nested_->redirect(frozen);
  const bool sources = contains(text, "source ") || contains(text, ". ");
  if (sources && text == frozen && manifest_->find(file)->matches(file) &&
      std::ranges::any_of(manifest_->files, asks_for_its_caller))
    return;
  served_.insert(file);
  const Path copy = nested_->copy_with(with_own_name(text), file.filename());
  // Some scripts try to return, to learn whether they are sourced.
  const std::string name = shell_join({copy});
  shell.insert(shell.end(),
               {"-c", contains(text, "(return") ? "eval \"$(cat " + name + ")\"" : ". " + name});
  argv.insert(argv.begin() + static_cast<std::ptrdiff_t>(place), shell.begin(), shell.end());
}

// Returns nothing if the program should get the original.
std::optional<Path> AttemptCode::frozen_name(const Path& file) {
  const job::FrozenFile& frozen = *manifest_->find(file);
  served_.insert(file);
  if (frozen.matches(file)) return {};
  if (is_within(file, manifest_->root)) {
    job::make_snapshot(sweep_, version_, *manifest_, {});
    return in_snapshot(file);
  }
  Path name = sweep_.scripts() / frozen.digest.substr(0, 12) / file.filename();
  create_directories(name.parent_path());
  version_.store_near(sweep_).link(frozen.digest, name);
  return name;
}

void AttemptCode::note_import(const Path& file) {
  const auto status = job::FileStatus::of(file);
  // xrun has written the rank's config and inputs itself.
  const auto is_under = [&](const Path& folder) { return is_within(file, canonical(folder)); };
  if (!status || is_under(sweep_.path) || is_under(placement_.files.scratch)) return;
  if (spec_.parent && !spec_.parent->dir.empty() &&
      is_within(file, std::filesystem::weakly_canonical(spec_.parent->dir)))
    return;
  // Compilers and model hubs generate modules, and keep them for later jobs.
  const bool is_generated = status->modified >= started_ || contains(file.native(), "/.cache/") ||
                            contains(file.native(), "torchinductor");
  if (is_generated && !job::is_installed(file) && !is_within(file, manifest_->root)) return;
  record_.inputs[file] = job::version_of(file, "-");
  if (static_cast<double>(status->modified) / 1e9 > version_.taken)
    record_.changed.insert(manifest_->name_of(file));
}

void AttemptCode::take_notes(const BridgeNotes& notes) {
  using Kind = BridgeNotes::Kind;
  const std::vector<std::string> imports = notes.all(Kind::imported);
  for (const std::string& file : std::set(imports.begin(), imports.end())) note_import(file);
  for (const std::string& file : notes.all(Kind::read_changed))
    record_.changed.insert(manifest_->name_of(file));
  const Path copied_root = in_snapshot(manifest_->root);
  for (Path file : notes.all(Kind::opened)) {
    if (is_within(file, copied_root)) file = manifest_->root / file.lexically_relative(copied_root);
    const job::FrozenFile* frozen = manifest_->find(file);
    if (frozen && !frozen->counts) record_.inputs[file] = frozen->digest;
    const auto status =
        frozen || job::is_installed(file) ? std::nullopt : job::FileStatus::of(file);
    if (status && status->modified < started_ && !job::holds_credentials(file)) note_import(file);
  }
}

void AttemptCode::record_changes(const BridgeNotes& notes) {
  if (!manifest_ || placement_.files.rank != 0) return;
  take_notes(notes);
  const std::vector<std::string> copies = notes.all(BridgeNotes::Kind::read_frozen);
  const std::set served(copies.begin(), copies.end());
  const bool had_bridge = notes.has(BridgeNotes::Kind::started);
  for (const auto& [path, file] : manifest_->files) {
    const bool is_named = spec_.code.named.contains(path);
    const bool is_pythons =
        file.kind == FileKind::code ? path.ends_with(".py") : file.kind != FileKind::program;
    const bool is_in_snapshot =
        spec_.code.mode == CodeMode::snapshot && is_within(path, manifest_->root);
    // A listing of its folder would have missed a file that is gone.
    const bool is_served =
        had_bridge && is_pythons && (served.contains(path) || ::access(path.c_str(), F_OK) == 0);
    if ((!file.counts && !is_named) || is_served || is_in_snapshot || served_.contains(path) ||
        path == version_.program || path == version_.trainer)
      continue;
    // A shell has taken the frozen copy, unless the file was written after the start.
    if (nested_ && nested_->serves(path) &&
        job::FileStatus::of(path).value_or(job::FileStatus()).modified < started_)
      continue;
    if (!file.matches(path)) record_.changed.insert(manifest_->name_of(path));
  }
  // What the job has left as it was, it has only read.
  for (const std::string& path : spec_.code.watched) {
    if (const auto version = job::version_if_older(path, version_.taken))
      record_.inputs[path] = *version;
  }
  for (const auto& [path, version] : spec_.code.named) {
    if (!manifest_->find(path) && job::version_of(path, version) != version)
      record_.changed.insert(manifest_->name_of(path));
  }
  if (!record_.changed.empty() || !record_.inputs.empty()) record();
}

void AttemptCode::record() const {
  if (placement_.files.rank == 0) record_.append_to({spec_.dir}, placement_.start.attempt);
}

}  // namespace xrun::node
