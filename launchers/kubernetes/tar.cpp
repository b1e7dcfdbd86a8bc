#include "launchers/kubernetes/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "base/files.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;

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
  Extractor(const job::JobDir& dir, const std::function<std::string()>& read)
      : dir_(dir), read_(read) {}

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
      const Path path = dir_.path / name;
      if (path == dir_.manifest()) return total;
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
    throw Error(
        fmt::format("the pod's archive cannot be extracted ({}). Try again, and check that the "
                    "pod's xrun is of this version.",
                    error_of(tar_.get())));
  }

  void place(archive_entry* entry, const Path& path) const {
    fs::create_directories(dir_.path);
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

  const job::JobDir& dir_;
  const std::function<std::string()>& read_;
  std::string block_;
  std::exception_ptr read_error_;
  std::shared_ptr<archive> tar_{archive_read_new(), archive_read_free};
};

}  // namespace

void write_tar(const job::JobDir& dir, int descriptor) {
  if (!fs::exists(dir.manifest()))
    throw Error("the job has made no directory " + dir.path.string());
  const std::shared_ptr<archive> tar(archive_write_new(), [](archive* unfinished) {
    archive_write_fail(unfinished);  // or else libarchive fills up a half-written file with zeros
    archive_write_free(unfinished);
  });
  archive_write_set_format_pax_restricted(tar.get());
  archive_write_set_format_option(tar.get(), "pax", "hdrcharset", "BINARY");
  check_write(tar.get(), archive_write_open_fd(tar.get(), descriptor));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(dir.path)) {
    const std::string name = entry.path().lexically_relative(dir.path);
    const bool is_left_out = entry.path() == dir.lease() || entry.path() == dir.manifest() ||
                             name.starts_with(MetricsSpool::file_prefix);
    if (is_left_out || (!entry.is_symlink() && entry.is_other())) continue;
    add_entry(tar.get(), entry.path(), name);
  }
  add_entry(tar.get(), dir.manifest(), dir.manifest().filename());
  check_write(tar.get(), archive_write_close(tar.get()));
}

std::uint64_t extract_tar(const job::JobDir& dir, const std::function<std::string()>& read) {
  return Extractor(dir, read).run();
}

}  // namespace xrun::launchers::kubernetes
