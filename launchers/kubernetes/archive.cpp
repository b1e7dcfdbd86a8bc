#include "launchers/kubernetes/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "xrun/error.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;

constexpr const char* end_mark = "job.json";

std::string error_of(archive* tar) {
  return archive_error_string(tar) != nullptr ? archive_error_string(tar) : "it ends early";
}

void check_write(archive* tar, la_ssize_t result) {
  if (result < ARCHIVE_WARN) throw Error("cannot write the archive: " + error_of(tar));
}

// A running job may remove a file at any moment, or add to it.
void add_entry(archive* tar, const Path& path, const std::string& name) {
  const bool is_link = fs::is_symlink(path);
  const Fd file(::open(path.c_str(), O_CLOEXEC | O_NOFOLLOW | (is_link ? O_PATH : O_RDONLY)));
  struct stat status{};
  if (!file && errno == ENOENT) return;
  if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("read " + path.string());
  const std::shared_ptr<archive_entry> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_stat(entry.get(), &status);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  if (is_link) archive_entry_copy_symlink(entry.get(), fs::read_symlink(path).c_str());
  check_write(tar, archive_write_header(tar, entry.get()));
  off_t left = S_ISREG(status.st_mode) ? status.st_size : 0;
  for (std::string block(std::min<off_t>(left, 1 << 20), '\0'); left > 0;) {
    const ssize_t got = ::read(file.get(), block.data(), std::min(left, std::ssize(block)));
    if (got < 0) throw_system_error("read " + path.string());
    if (got == 0) throw Error(path.string() + " shrank while it was read; try again");
    check_write(tar, archive_write_data(tar, block.data(), got));
    left -= got;
  }
}

// libarchive's own extraction would keep a file that arrived only in part, so this places them.
class Extractor {
 public:
  Extractor(const Path& folder, const std::function<std::string()>& read)
      : folder_(folder), read_(read) {}

  std::uint64_t run() {
    archive_read_support_format_tar(tar_.get());
    check(archive_read_open(tar_.get(), this, nullptr, next_block, nullptr));
    std::set<Path> folders{Path()};
    for (std::uint64_t total = 0;;) {
      archive_entry* entry = nullptr;
      check(archive_read_next_header(tar_.get(), &entry));
      Path name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
      if (!name.has_filename()) name = name.parent_path();  // a folder's name ends in a slash
      // No link leads outside, since an entry can only be in a folder that this archive has made.
      const bool is_inside = folders.contains(name.parent_path()) && name.has_filename() &&
                             name.filename() != ".." && name.filename() != ".";
      if (!is_inside) throw Error("the pod sent a path outside the job's: " + name.string());
      const Path path = folder_ / name;
      if (name == end_mark) return total;
      if (archive_entry_filetype(entry) == AE_IFDIR) {
        if (!fs::is_directory(fs::symlink_status(path))) fs::remove(path);
        fs::create_directories(path);
        folders.insert(name);
      } else {
        place(entry, path);
        total += archive_entry_size(entry);
      }
    }
  }

 private:
  // No exception may pass through libarchive, so check() throws it later.
  static la_ssize_t next_block(archive* /*tar*/, void* extractor, const void** bytes) {
    Extractor& self = *static_cast<Extractor*>(extractor);
    try {
      self.block_ = self.read_();
    } catch (...) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    *bytes = self.block_.data();
    return std::ssize(self.block_);
  }

  void check(int result) const {
    if (read_error_) std::rethrow_exception(read_error_);
    if (result == ARCHIVE_OK || result == ARCHIVE_WARN) return;
    throw Error(fmt::format(
        "the pod's archive cannot be extracted ({}). Try again. If an older xrun made the run, "
        "add --xrun-image IMAGE, where IMAGE has this version of xrun on its PATH.",
        error_of(tar_.get())));
  }

  void place(archive_entry* entry, const Path& path) const {
    fs::create_directories(folder_);
    const Path partial = path.parent_path() / (".pulling-" + random_hex(6));
    try {
      if (const char* target = archive_entry_symlink(entry)) {
        fs::create_symlink(target, partial);
      } else if (archive_entry_filetype(entry) == AE_IFREG) {
        const mode_t mode = (archive_entry_perm(entry) & 0777) | 0600;
        const Fd file = open_file(partial, O_WRONLY | O_CREAT | O_EXCL, mode);
        check(archive_read_data_into_fd(tar_.get(), file.get()));
      } else {
        throw Error("the pod sent a hard link or a special file for " + path.string());
      }
      fs::rename(partial, path);
    } catch (...) {
      ::unlink(partial.c_str());
      throw;
    }
  }

  const Path& folder_;
  const std::function<std::string()>& read_;
  std::string block_;
  std::exception_ptr read_error_;
  std::shared_ptr<archive> tar_{archive_read_new(), archive_read_free};
};

void add_empty(archive* tar, const Path& name, mode_t mode) {
  const std::shared_ptr<archive_entry> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), 0);
  check_write(tar, archive_write_header(tar, entry.get()));
}

}  // namespace

Entries entries_of(const Path& folder, const std::function<bool(const Path&)>& is_wanted) {
  Entries entries;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    const Path name = entry->path().lexically_relative(folder);
    if (!is_wanted(name)) {
      entry.disable_recursion_pending();
    } else if (std::error_code gone; entry->is_symlink(gone) || !entry->is_other(gone)) {
      entries[name] = entry->path();
    }
  }
  return entries;
}

void write_tar(const Entries& entries, int descriptor) {
  const std::shared_ptr<archive> tar(archive_write_new(), [](archive* unfinished) {
    archive_write_fail(unfinished);  // or else libarchive fills up a half-written file with zeros
    archive_write_free(unfinished);
  });
  archive_write_set_format_pax_restricted(tar.get());
  archive_write_set_format_option(tar.get(), "pax", "hdrcharset", "BINARY");
  check_write(tar.get(), archive_write_open_fd(tar.get(), descriptor));
  std::set<Path> made;
  for (const auto& [name, file] : entries) {
    for (Path folder; const Path& part : name.parent_path()) {
      folder /= part;
      if (!entries.contains(folder) && made.insert(folder).second)
        add_empty(tar.get(), folder, S_IFDIR | 0755);
    }
    if (name != end_mark) add_entry(tar.get(), file, name);
  }
  const auto last = entries.find(end_mark);
  last == entries.end() ? add_empty(tar.get(), end_mark, S_IFREG | 0644)
                        : add_entry(tar.get(), last->second, end_mark);
  check_write(tar.get(), archive_write_close(tar.get()));
}

std::string tar_of(const Entries& entries) {
  const Fd file = file_in_memory("");
  write_tar(entries, file.get());
  return read_file(fmt::format("/proc/self/fd/{}", file.get())).value_or("");
}

std::uint64_t extract_tar(const Path& folder, const std::function<std::string()>& read) {
  return Extractor(folder, read).run();
}

}  // namespace xrun::launchers::kubernetes
