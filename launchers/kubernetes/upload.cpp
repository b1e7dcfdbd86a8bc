#include "launchers/kubernetes/upload.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <ranges>

#include "base/text.hpp"
#include "job/code/version.hpp"
#include "launchers/kubernetes/archive.hpp"
#include "launchers/kubernetes/manifests.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;

Path copy_of(const Path& original) {
  return Path(scratch_mount) / "code" / original.relative_path();
}

// Replaces a path wherever it stands by itself, also in a line for a shell.
void replace_path(std::string& word, const std::string& path, const std::string& other) {
  constexpr std::string_view around = " \t\n='\";&|()<,";
  for (std::size_t at = 0; (at = word.find(path, at)) != std::string::npos;) {
    const std::size_t end = at + path.size();
    const bool is_whole = (at == 0 || is_one_of(word[at - 1], around)) &&
                          (end == word.size() || is_one_of(word[end], around));
    if (is_whole) word.replace(at, path.size(), other);
    at += is_whole ? other.size() : 1;
  }
}

// With a working directory of its own, the program reaches the copy only by absolute paths.
void redirect(Words& command, std::vector<job::RankInput>& inputs, const job::JobSpec& spec) {
  const Path cwd = spec.recipe.cwd;
  for (const auto& [file, version] : spec.code.named) {
    const bool is_program =
        is_within(file, cwd) && (cwd / command.front()).lexically_normal() == file;
    if (job::kind_of(file) == job::FileKind::data && !is_program) continue;
    const std::string copy = config::escape_interpolations(copy_of(file).string());
    const std::string relative = Path(file).lexically_relative(cwd);
    for (std::string& word : command) {
      replace_path(word, file, copy);
      if (spec.resources.workdir.empty()) continue;
      for (const std::string& path : {relative, "./" + relative}) replace_path(word, path, copy);
    }
  }
  for (job::RankInput& input : inputs) {
    for (job::FolderOption& folder : input.folders) {
      if (!folder.path.empty()) folder.path = copy_of((cwd / folder.path).lexically_normal());
    }
  }
}

// Data that the image has beside its own copy of the code stays within reach.
void link_the_rest(const Path& folder, const Path& copy) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const Path name = copy / entry.path().filename();
    if (fs::is_directory(fs::symlink_status(name))) {
      link_the_rest(entry.path(), name);
    } else if (job::kind_of(name) == job::FileKind::data && name.filename() != "__pycache__") {
      fs::create_symlink(entry.path(), name, unreadable);  // unless the code has this name
    }
  }
}

}  // namespace

std::string code_archive(const job::SweepDir& sweep, int index) {
  const auto version = job::CodeVersion::of_job(sweep, index);
  const auto manifest = version ? version->read_manifest(sweep) : std::nullopt;
  if (!version || !manifest)
    throw Error("its frozen code is not at hand. 'xrun rerun' rebuilds that");
  const job::CodeStore store = version->store_near(sweep);
  Entries entries;
  for (const auto& [path, file] : manifest->files) {
    if (!exists(store.file(file.digest))) throw Error("the frozen copy of " + path + " is gone");
    entries[Path(path).relative_path()] = store.file(file.digest);
  }
  return tar_of(entries);
}

job::JobSpec as_pods_see(job::JobSpec spec) {
  if (spec.code.mode != job::CodeMode::uploaded) return spec;
  redirect(spec.command, spec.inputs, spec);
  if (spec.restart) redirect(spec.restart->command, spec.restart->inputs, spec);
  const Path start = copy_of(spec.recipe.cwd);
  if (!spec.resources.workdir.starts_with('/')) {
    spec.resources.workdir = (start / spec.resources.workdir / "").lexically_normal().parent_path();
  } else if (std::ranges::count(spec.command, "-m") > 0) {
    spec.code.python_path.push_back(spec.recipe.cwd);
  }
  return spec;
}

void unpack_code(const job::JobSpec& spec) {
  if (spec.code.mode != job::CodeMode::uploaded) return;
  const std::string on_claim = environment_variable(code_variable);
  fs::remove_all(copy_of("/"));  // a container may be started again
  extract_tar(copy_of("/"), [&, piece = 0]() mutable {
    constexpr std::size_t block = 1 << 20;
    const std::size_t next = piece++;
    return (on_claim.empty() ? read_file(fmt::format("{}/code.{}", spec_mount, next))
                             : read_file(on_claim, next * block, block))
        .value_or("");
  });
  const Path start = copy_of(spec.recipe.cwd);
  fs::create_directories(start);
  if (fs::current_path() != "/") link_the_rest(fs::current_path(), start);
  std::string python_path = environment_variable("PYTHONPATH");
  for (const std::string& folder : std::views::reverse(spec.code.python_path))
    python_path = join_path(copy_of(folder).string(), python_path, ':');
  if (!python_path.empty()) ::setenv("PYTHONPATH", python_path.c_str(), 1);
}

}  // namespace xrun::launchers::kubernetes
