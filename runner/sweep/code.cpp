#include "runner/sweep/code.hpp"

#include <algorithm>
#include <climits>

#include "base/process.hpp"
#include "base/text.hpp"
#include "job/code/snapshot.hpp"
#include "job/code/sources.hpp"
#include "node/program.hpp"
#include "runner/programs/python_paths.hpp"

namespace xrun::runner {
namespace {

using job::FileKind;

// Whether a flag or a key says that the program writes the file that it names.
bool names_an_output(std::string_view name) {
  const std::string words = replace_all(replace_all(lower_case(name), "-", "_"), ".", "_");
  return std::ranges::any_of(split(words, '_'), [](const std::string& word) {
    return contains(" o out output outputs outfile log logfile save dest write export > >> tee ",
                    " " + word + " ");
  });
}

// A word may be a whole line for a shell.
std::vector<std::string> parts_of_word(std::string_view word) {
  std::vector<std::string> parts(1);
  for (const char c : word) {
    if (!is_one_of(c, " \t\n='\";&|()<>,")) {
      parts.back() += c;
    } else if (c == '>') {
      parts.insert(parts.end(), {">", ""});
    } else {
      parts.emplace_back();
    }
  }
  std::erase(parts, "");
  return parts;
}

std::string variable_of_job(const job::JobSpec& spec, const char* name) {
  const auto own = spec.resources.env.find(name);
  return own == spec.resources.env.end() ? environment_variable(name) : own->second;
}

// Returns the folder of this machine that the job's relative paths start from.
const std::string& start_of(const job::JobSpec& spec) {
  return spec.code.mode == job::CodeMode::uploaded ? spec.recipe.cwd : spec.resources.workdir;
}

}  // namespace

bool SweepCode::names_own_file(const std::vector<std::string>& command, const Path& cwd) const {
  const job::CodeManifest& manifest = capture_.manifest();
  const auto is_own = [&](const std::string& word) {
    if (word.size() > PATH_MAX) return false;
    const Path file = job::name_in(manifest, cwd / word);
    return is_within(file, manifest.root) && !job::is_installed(file) &&
           (manifest.find(file) != nullptr || job::FileStatus::of(file));
  };
  // `python -m` names a module.
  const auto is_module = [&](const std::string& word) {
    const std::string path = replace_all(word, ".", "/");
    return is_own(path + ".py") || is_own(path + "/__main__.py");
  };
  for (std::string before; const std::string& word : command) {
    if (!before.empty() && contains(word, " ") && is_own(word)) return true;
    for (const std::string& part : parts_of_word(word)) {
      const bool is_on_path = before.empty() && !contains(part, "/");
      const bool is_written =
          !before.empty() && (before[0] == '-' || before == ">") && names_an_output(before);
      if (before == "-m" ? is_module(part) : !is_on_path && !is_written && is_own(part))
        return true;
      before = part;
    }
  }
  return false;
}

void SweepCode::add_job(job::JobSpec& spec, const std::vector<std::string>& command,
                        const config::Value& config) {
  spec.code.commit = capture_.version().commit;
  spec.code.dirty = capture_.version().dirty;
  if (spec.code.mode == job::CodeMode::unseen) return;
  sees_files_ = true;
  add_named_values(spec, config, "");
  if (spec.runs_users_files()) {
    if (!is_closed_) {
      capture_.add_checkout();
      add_python_paths(spec, command.front());
    }
    add_named_words(spec, command);
    if (spec.code.mode == job::CodeMode::uploaded) spec.code.python_path = python_path_;
    if (spec.code.mode == job::CodeMode::snapshot)
      snapshot_workdirs_.insert(spec.resources.workdir);
  } else if (spec.code.mode == job::CodeMode::live) {
    const bool is_trainer = spec.recipe.kind == job::ProgramKind::trainer;
    add_named(spec, is_trainer ? node::find_trainer().value_or("").string() : command.front());
  }
}

void SweepCode::add_python_paths(const job::JobSpec& spec, const std::string& program) {
  const Path workdir = start_of(spec);
  const std::string python_path = variable_of_job(spec, "PYTHONPATH");
  if (!python_paths_.insert(workdir.string() + '\0' + python_path + '\0' + program).second) return;
  std::vector<Path> folders = editable_installs(program, variable_of_job(spec, "PATH"), workdir);
  for (const std::string& entry : split(python_path, ':')) {
    if (!entry.empty()) folders.push_back(workdir / entry);
  }
  for (const Path& folder : folders) {
    std::error_code missing;
    const Path real = canonical(folder, missing);
    if (is_directory(real, missing) && !job::is_installed(real / "") &&
        std::ranges::count(python_path_, real.native()) == 0)
      python_path_.push_back(real);
  }
  folders.push_back(workdir);
  for (const Path& folder : folders) {
    std::error_code missing;
    const Path real = canonical(folder, missing);
    if (missing || job::is_installed(real / "")) continue;
    if (is_directory(real, missing)) {
      capture_.add_folder(real, false);
    } else {
      capture_.add_file(real, FileKind::code, true);
    }
  }
}

void SweepCode::add_named_words(job::JobSpec& spec, const std::vector<std::string>& command) {
  if (contains(command.front(), "/")) add_named(spec, command.front(), true);
  std::string before;
  for (std::size_t i = 1; i < command.size(); ++i) {
    const bool is_output = before.starts_with('-') && names_an_output(before);
    if (!is_output) add_named(spec, command[i]);  // a name may hold a space
    for (const std::string& part : parts_of_word(command[i])) {
      const bool follows_name = before.starts_with('-') || before == ">" || before == "tee" ||
                                contains(command[i], before + "=");
      const bool is_written = follows_name && names_an_output(before);
      if (!is_written) add_named(spec, part);
      add_watched(spec, part, is_written);
      before = part;
    }
  }
}

void SweepCode::add_named_values(job::JobSpec& spec, const config::Value& tree,
                                 const std::string& key) {
  if (tree.is_map()) {
    for (const auto& [name, value] : tree.as_map()) {
      if (value.is_string() || value.is_container()) add_named_values(spec, value, name.text());
    }
  } else if (tree.is_list()) {
    for (const config::Value& item : tree.as_list()) add_named_values(spec, item, key);
  } else if (tree.is_string()) {
    if (!names_an_output(key)) add_named(spec, tree.as_string());
    add_watched(spec, tree.as_string(), names_an_output(key));
  }
}

void SweepCode::add_named(job::JobSpec& spec, const std::string& word, bool is_program) {
  if (word.empty() || word.size() > PATH_MAX || contains(word, "${")) return;
  const std::string path = word.starts_with('/') ? word : start_of(spec) + '/' + word;
  // A parent's files are its results, which it may still be writing.
  if (spec.parent && !spec.parent->dir.empty() && is_within(path, spec.parent->dir)) return;
  const auto [entry, is_new] = named_.try_emplace(path);
  auto& [file, version] = entry->second;
  if (is_new && !job::is_installed(path)) {
    file = job::name_in(capture_.manifest(), path);
    // An interpreter finds its environment by its own place, so it stays where it is.
    const bool is_foreign = job::is_installed(file) || file.starts_with("/proc/") ||
                            file.starts_with("/sys/") ||
                            (is_program && Path(file).filename().string().starts_with("python"));
    if (!is_foreign) version = freeze_named(file, is_program);
  }
  if (!version.empty()) spec.code.named[file] = version;
}

void SweepCode::add_watched(job::JobSpec& spec, const std::string& word, bool is_output) {
  using Type = std::filesystem::file_type;
  if (word.empty() || word.size() > PATH_MAX || contains(word, "${") ||
      spec.code.mode == job::CodeMode::uploaded)
    return;
  const Path path = (Path(spec.resources.workdir) / word / "").lexically_normal().parent_path();
  const auto [entry, is_new] = types_.try_emplace(path);
  std::error_code missing;
  if (is_new) entry->second = status(path, missing).type();
  if (entry->second != (is_output ? Type::regular : Type::directory)) return;
  const bool is_too_wide = is_within(spec.resources.workdir, path) || is_within(spec.dir, path) ||
                           path.parent_path() == "/";
  if (!is_too_wide && !job::is_installed(path / "") &&
      std::ranges::count(spec.code.watched, path.native()) == 0)
    spec.code.watched.push_back(path);
}

// Returns the version of the file that the jobs will get.
std::string SweepCode::freeze_named(const Path& file, bool is_program) {
  const job::FrozenFile* frozen = capture_.manifest().find(file);
  const auto status = job::FileStatus::of(file);
  if (!frozen && !status) return "";
  if (!frozen && !is_closed_) {
    FileKind kind = job::kind_of(file);
    if (is_program && kind == FileKind::data) kind = FileKind::program;
    // A script is likely to import its neighbours.
    if (kind == FileKind::code) capture_.add_folder(file.parent_path(), true);
    frozen = capture_.add_file(file, kind, false);
  }
  const bool is_as_frozen = frozen && frozen->matches(file);
  if (frozen && (!is_as_frozen || !status->is_private)) return frozen->digest;
  return job::version_of(file);
}

std::string SweepCode::fingerprint(const job::JobSpec& spec, const std::string& program) {
  const auto [entry, is_new] = program_times_.try_emplace(start_of(spec) + '\0' + program);
  if (is_new) {
    const auto file = program == job::trainer_program
                          ? node::find_trainer()
                          : find_program(program, variable_of_job(spec, "PATH"), start_of(spec));
    // A script's content counts instead of its time.
    std::error_code missing;
    if (file && !spec.code.named.contains(canonical(*file, missing)))
      entry->second = job::version_of(*file, "-");
  }
  const job::CodeVersion& version = capture_.version();
  std::string facts = capture_.identity();
  if (spec.runs_users_files() || version.program.empty()) return facts + entry->second;
  return facts + capture_.manifest()
                     .files.at(version.trainer.empty() ? version.program : version.trainer)
                     .digest;
}

std::vector<Path> SweepCode::save(const job::SweepDir& sweep, bool is_first) {
  if (is_first && !sees_files_ && capture_.version().program.empty())
    return capture_.save_commit(sweep);
  std::vector<Path> written = capture_.save(sweep, is_first);
  if (!snapshot_workdirs_.empty())
    job::make_snapshot(sweep, capture_.version(), capture_.manifest(), snapshot_workdirs_);
  return written;
}

}  // namespace xrun::runner
