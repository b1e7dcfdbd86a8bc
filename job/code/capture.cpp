#include "job/code/capture.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/secrets/mask.hpp"
#include "job/code/git.hpp"
#include "job/code/snapshot.hpp"
#include "job/code/sources.hpp"
#include "xrun/error.hpp"

namespace xrun::job {
namespace {

constexpr std::uint64_t largest_config = 1 << 20;  // a larger file is taken for data
constexpr std::uint64_t largest_code = 4 << 20;
constexpr std::uint64_t largest_program = 1 << 30;

}  // namespace

CodeCapture::CodeCapture(const Path& directory, const Path& runs)
    : runs_(std::filesystem::weakly_canonical(runs)), version_{.taken = wall_time()} {
  const Path checkout = checkout_of(directory);
  manifest_.root = checkout.empty() ? directory : checkout;
  try {
    if (!checkout.empty()) ask_git();
  } catch (const Error& error) {
    version_.problem = error.what();
  }
  version_.dirty = !diff_.empty() || !version_.problem.empty();
}

void CodeCapture::ask_git() {
  const Git git(manifest_.root);
  version_.commit = git.head();
  if (version_.commit.empty()) return;
  diff_ = git.run({"diff", "--no-color", "--no-ext-diff", "--no-textconv", "--binary",
                   "--src-prefix=a/", "--dst-prefix=b/", "--submodule=diff", "HEAD", "--"});
  if (!diff_.empty()) {
    for (const std::string& name :
         split(git.run({"diff", "--name-only", "-z", "HEAD", "--"}), '\0')) {
      const auto status = FileStatus::of(manifest_.root / name);
      is_diff_private_ |= status && status->is_private;
    }
  }
  std::vector<std::string> untracked = git.files(
      {"--others", "--exclude-standard", "--exclude=site-packages/", "--exclude=node_modules/",
       "--exclude=/" + runs_.lexically_relative(manifest_.root).string()});
  std::set<std::string> environments;
  for (const std::string& name : untracked) {
    for (const std::string_view mark : {"/pyvenv.cfg", "/conda-meta/history"}) {
      if (name.ends_with(mark)) environments.insert(name.substr(0, name.size() - mark.size() + 1));
    }
  }
  for (const std::string& name : untracked) {
    const auto holds_it = [&](const std::string& folder) { return name.starts_with(folder); };
    if (std::ranges::none_of(environments, holds_it)) add_untracked_to_diff(name);
  }
  is_diff_private_ |= config::Mask().apply(diff_, config::TextKind::source) != diff_;
}

// Configs are left out, since programs have written most of those that git does not track.
void CodeCapture::add_untracked_to_diff(const std::string& name) {
  const Path file = manifest_.root / name;
  const auto status = kind_of(file) == FileKind::code ? FileStatus::of(file) : std::nullopt;
  if (!status || status->size > largest_config || is_symlink(file) ||
      ::access(file.c_str(), R_OK) != 0)
    return;
  const std::string text = read_file(file).value_or("");
  if (contains(text, std::string_view("\0", 1))) return;
  is_diff_private_ |= status->is_private;
  diff_ += fmt::format("diff --git a/{0} b/{0}\nnew file mode 100644\n", name);
  if (text.empty()) return;
  auto lines = split(text, '\n');
  if (text.ends_with('\n')) lines.pop_back();
  diff_ +=
      fmt::format("--- /dev/null\n+++ b/{}\n@@ -0,0 +1,{} @@\n+{}\n{}", name, lines.size(),
                  join(lines, "\n+"), text.ends_with('\n') ? "" : "\\ No newline at end of file\n");
}

std::optional<CodeCapture> CodeCapture::of_stored(const SweepDir& sweep,
                                                  const CodeVersion& version) {
  auto manifest = version.read_manifest(sweep);
  if (!manifest) return {};
  CodeCapture capture(sweep.path.parent_path());
  const CodeStore store = version.store_near(sweep);
  for (const auto& [path, file] : manifest->files) {
    if (::access(store.file(file.digest).c_str(), R_OK) != 0) return {};
    capture.copies_[path] = store.file(file.digest);
  }
  capture.manifest_ = std::move(*manifest);
  capture.version_ = version;
  capture.version_.is_rebuilt = false;
  capture.is_taken_over_ = true;
  const Path diff = sweep.code_diff(version.suffix);
  capture.diff_ = read_file(diff).value_or("");
  capture.is_diff_private_ = FileStatus::of(diff).value_or(FileStatus()).is_private;
  return capture;
}

CodeCapture CodeCapture::rebuilt(const SweepDir& sweep, const JobSpec& spec,
                                 const std::optional<CodeVersion>& version) {
  namespace fs = std::filesystem;
  CodeCapture capture(sweep.path.parent_path());
  const Path checkout = checkout_of(spec.recipe.cwd);
  const Path root = checkout.empty() ? Path(spec.recipe.cwd) : checkout;
  capture.manifest_.root = root;
  capture.is_taken_over_ = true;
  capture.is_diff_private_ = true;  // format 1 took private files too
  const auto first_spec = FileStatus::of(sweep.spec(0)).value_or(FileStatus());
  const CodeVersion lost =
      version.value_or(CodeVersion{.commit = spec.code.commit,
                                   .dirty = spec.code.dirty,
                                   .taken = static_cast<double>(first_spec.modified) / 1e9});
  if (!lost.problem.empty()) throw Error(lost.problem);
  capture.diff_ = read_file(sweep.code_diff(lost.suffix)).value_or("");
  if (lost.dirty && capture.diff_.empty()) throw Error("its code.diff is gone");
  capture.version_ = {
      .commit = lost.commit, .dirty = lost.dirty, .taken = lost.taken, .is_rebuilt = true};

  Path copy = place_in_snapshot(sweep.snapshot(), root, root);
  if (std::error_code missing; version || !is_directory(copy, missing)) {
    if (checkout.empty()) throw Error("it is in no git checkout");
    const auto git = std::make_shared<ScratchGit>(checkout);
    git->load(lost.commit, capture.diff_);
    std::string names;
    for (const std::string& name : git->files({}))
      names += kind_of(name) == FileKind::data ? "" : name + '\0';
    create_directory(copy = git->scratch() / "code");
    git->run({"checkout-index", "-z", "--stdin", "--prefix=" + (copy / "").string()}, names);
    capture.scratch_ = git;
  }
  for (const auto& entry : fs::recursive_directory_iterator(copy)) {
    if (kind_of(entry.path()) != FileKind::data && !entry.is_symlink())
      capture.add_copy(root / entry.path().lexically_relative(copy), entry.path());
  }
  return capture;
}

void CodeCapture::add_copy(const Path& original, const Path& copy) {
  const auto status = FileStatus::of(copy);
  if (!status || status->size > largest_code || holds_credentials(original)) return;
  manifest_.files[original] = {kind_of(original), true, file_digest(copy),
                               FileStatus{.size = status->size}.stamp()};
  copies_[original] = copy;
}

CodeCapture CodeCapture::of_today(const SweepDir& sweep, const JobSpec& spec) {
  CodeCapture capture(spec.recipe.cwd, sweep.path.parent_path());
  const CodeVersion first = CodeVersion::read(sweep).value_or(CodeVersion());
  if (spec.runs_users_files()) capture.add_checkout();
  for (const std::string& folder : first.folders) capture.add_folder(folder, false);
  for (const auto& [path, file] : first.read_manifest(sweep).value_or(CodeManifest()).files)
    capture.add_file(path, file.kind, file.counts);
  if (!first.program.empty()) capture.add_programs(first.program, first.trainer);
  return capture;
}

void CodeCapture::add_checkout() {
  constexpr std::uint64_t smallest_cost = 4 << 10;
  const Path& root = manifest_.root;
  if (is_taken_over_ || searched_.contains(root)) return;
  std::vector<std::string> tracked;
  try {
    if (!version_.commit.empty()) tracked = Git(root).files({"--recurse-submodules"});
  } catch (const Error& error) {
    version_.problem = error.what();
  }
  std::uint64_t room_for_data = 32 << 20;
  for (const std::string& name : tracked) {
    const Path file = root / name;
    const FileKind kind = kind_of(file);
    if (kind == FileKind::data) {
      const std::uint64_t cost = room_for_data == 0 ? 1 : std::max(size_of(file), smallest_cost);
      if (cost > room_for_data || cost > largest_config) continue;
      room_for_data -= cost;
    }
    // The commit and its changes stand for the data.
    add_file(file, kind, kind != FileKind::data || !version_.problem.empty());
  }
  add_folder(root, false);
  if (!tracked.empty()) too_large_.clear();
}

void CodeCapture::add_folder(const Path& folder, bool packages_only) {
  if (is_taken_over_ || !searched_.insert(folder).second) return;
  if (folder != manifest_.root && !packages_only) version_.folders.push_back(folder);
  const FoundSources found = find_sources(folder, runs_, packages_only);
  if (!found.is_whole) too_large_ = folder;
  for (const Path& file : found.files) {
    const FileKind kind = kind_of(file);
    add_file(file, kind, kind == FileKind::code);
  }
}

const FrozenFile* CodeCapture::add_file(const Path& file, FileKind kind, bool counts) {
  if (const FrozenFile* known = manifest_.find(file)) return known;
  const auto status = FileStatus::of(file);
  const std::uint64_t largest = kind == FileKind::program ? largest_program
                                : kind == FileKind::code  ? largest_code
                                                          : largest_config;
  if (!status || status->size > largest || holds_credentials(file)) return nullptr;
  if (!earlier_) {
    const CodeStore store = CodeStore::of_user(runs_);
    const std::string digest = read_file(store.last_manifest(manifest_.root)).value_or("");
    earlier_ = CodeManifest::read(store, digest).value_or(CodeManifest());
  }
  const FrozenFile* earlier = earlier_->find(file);
  FrozenFile frozen{kind, counts, "", status->stamp()};
  frozen.digest =
      earlier && status->has_stamp(earlier->stamp) ? earlier->digest : file_digest(file);
  if (frozen.digest.empty()) return nullptr;
  if (counts) identity_.clear();
  return &(manifest_.files[file] = std::move(frozen));
}

void CodeCapture::add_programs(const Path& program, const Path& trainer) {
  const auto add = [this](const Path& original, std::string& slot) {
    if (!slot.empty() || original.empty()) return;
    slot = canonical(original);
    if (!add_file(slot, FileKind::program, false))
      throw Error(fmt::format("cannot freeze {}. xrun.snapshot=false runs it as it is.", slot));
  };
  add(program, version_.program);
  add(trainer, version_.trainer);
}

void CodeCapture::drop_programs() {
  for (std::string* program : {&version_.program, &version_.trainer}) {
    manifest_.files.erase(*program);
    copies_.erase(std::exchange(*program, ""));
  }
}

const std::string& CodeCapture::identity() {
  if (identity_.empty())
    identity_ = content_digest(version_.commit + content_digest(diff_) + manifest_.content());
  return identity_;
}

std::vector<std::string> CodeCapture::notices() const {
  std::vector<std::string> notices;
  if (!version_.problem.empty())
    notices.push_back(version_.problem + ". The uncommitted changes are recorded as unknown.");
  if (!too_large_.empty()) {
    notices.push_back(
        fmt::format("{} has over {} source files, and only the nearest are frozen. "
                    "Start from the project's own folder, or make it a git checkout.",
                    too_large_.string(), FoundSources::most));
  }
  return notices;
}

void CodeCapture::store_files(CodeStore& store) {
  for (auto& [path, file] : manifest_.files) {
    const auto stored = FileStatus::of(store.file(file.digest));
    if (stored && file.stamp.starts_with(fmt::format("{:x}-", stored->size))) continue;
    const auto copy = copies_.find(path);
    const std::string digest = store.add_file(copy == copies_.end() ? Path(path) : copy->second);
    // The file has changed since it was read, and what is stored is what will run.
    if (digest != file.digest)
      file = {file.kind, file.counts, digest, FileStatus{size_of(store.file(digest))}.stamp()};
  }
}

std::vector<Path> CodeCapture::save(const SweepDir& sweep, bool is_first) {
  CodeStore store = CodeStore::of_user(sweep.path.parent_path());
  const Fd lock = store.open_for_adding();
  store_files(store);
  version_.store = store.path();
  version_.manifest = store.add_text(manifest_.text());
  if (!is_taken_over_)
    write_atomically(store.last_manifest(manifest_.root), version_.manifest, 0600);
  version_.is_rebuilt &= !is_first;
  std::string contents = identity() + std::to_string(::geteuid());
  for (const auto& [path, file] : manifest_.files) contents += file.digest;
  version_.suffix = is_first ? "" : "-" + digest(contents).substr(0, 12);

  link_programs(sweep, version_, manifest_);
  std::vector<Path> written = save_commit(sweep);
  written.insert(written.end(), store.added().begin(), store.added().end());
  return written;
}

std::vector<Path> CodeCapture::save_commit(const SweepDir& sweep) const {
  std::vector<Path> written;
  if (!diff_.empty()) {
    write_atomically(written.emplace_back(sweep.code_diff(version_.suffix)), diff_,
                     is_diff_private_ ? 0600 : 0666);
  }
  version_.write(sweep);
  written.push_back(sweep.code_version(version_.suffix));
  return written;
}

}  // namespace xrun::job
