#include "job/code/manifest.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/text.hpp"

namespace xrun::job {

FileKind kind_of(const Path& file) {
  constexpr std::string_view code =
      " .bash .c .cc .cpp .cu .cuh .cxx .go .h .hpp .java .jl .js .lua .m .mjs .pl .pxd .py .pyi "
      ".pyx .r .rb .rs .sbatch .scala .sh .slurm .sql .ts .zsh ";
  constexpr std::string_view configs = " .cfg .conf .gin .ini .jsonnet .toml .yaml .yml ";
  const std::string ending = lower_case(file.extension().string());
  if (is_among(ending, code)) return FileKind::code;
  if (is_among(ending, configs)) return FileKind::config;
  if (ending != ".json") return FileKind::data;
  const std::string name = lower_case((file.parent_path().filename() / file.stem()).string());
  const bool is_config =
      contains(name, "conf") || contains(name, "setting") || contains(name, "param");
  return is_config ? FileKind::config : FileKind::data;
}

bool holds_credentials(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  return kind_of(file) != FileKind::code &&
         (contains(name, "secret") || contains(name, "credential") || name.starts_with(".env") ||
          name.ends_with(".env") || name.ends_with(".pem") || name.ends_with(".key"));
}

Path name_in(const CodeManifest& manifest, const Path& path) {
  std::error_code no_path;
  const Path link = weakly_canonical(path.parent_path(), no_path) / path.filename();
  // Most words of a command name no file, and a sweep asks about each.
  const bool is_missing =
      symlink_status(link, no_path).type() == std::filesystem::file_type::not_found;
  return manifest.find(link) || is_missing ? link.lexically_normal()
                                           : weakly_canonical(path, no_path);
}

bool FrozenFile::matches(const Path& original) const {
  const auto status = FileStatus::of(original);
  return status && (status->has_stamp(stamp) || file_digest(original) == digest);
}

std::optional<CodeManifest> CodeManifest::read(const CodeStore& store, const std::string& digest) {
  if (digest.empty() || ::access(store.file(digest).c_str(), R_OK) != 0) return {};
  const std::string text = read_file(store.file(digest)).value_or("");
  if (content_digest(text) != digest) return {};
  std::string_view rest = text;
  const auto take = [&rest](char end) {
    const std::string_view field = rest.substr(0, rest.find(end));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return std::string(field);
  };
  CodeManifest manifest{take('\0')};
  const std::string prefix = manifest.root / "";
  while (!rest.empty()) {
    const std::string flags = take(' ');
    FrozenFile file{static_cast<FileKind>(flags.at(0)), flags.size() == 1, take(' '), take(' ')};
    const std::string name = take('\0');
    manifest.files.emplace_hint(manifest.files.end(), name.starts_with('/') ? name : prefix + name,
                                std::move(file));
  }
  return manifest;
}

std::string CodeManifest::text() const {
  std::string text = root.string() + '\0';
  for (const auto& [path, file] : files) {
    fmt::format_to(std::back_inserter(text), "{}{} {} {} {}{}", static_cast<char>(file.kind),
                   file.counts ? "" : "-", file.digest, file.stamp, name_of(path), '\0');
  }
  return text;
}

std::string CodeManifest::content() const {
  std::string facts;
  for (const auto& [path, file] : files) {
    if (file.counts) facts.append(name_of(path)).append(1, '\0').append(file.digest);
  }
  return content_digest(facts);
}

bool CodeManifest::has_same_files(const CodeManifest& other) const {
  return std::ranges::equal(files, other.files, [](const auto& one, const auto& another) {
    return one.first == another.first && one.second.digest == another.second.digest;
  });
}

const FrozenFile* CodeManifest::find(const Path& file) const {
  const auto found = files.find(file.native());
  return found == files.end() ? nullptr : &found->second;
}

std::string CodeManifest::name_of(const std::string& file) const {
  const std::string& prefix = root.native();
  const bool is_below = file.starts_with(prefix) && file[prefix.size()] == '/';
  return is_below ? file.substr(prefix.size() + 1) : file;
}

}  // namespace xrun::job
