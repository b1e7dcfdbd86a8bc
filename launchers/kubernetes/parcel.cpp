#include "launchers/kubernetes/parcel.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>
#include <sstream>

#include "base/files.hpp"
#include "launchers/kubernetes/sender.hpp"
#include "xrun/error.hpp"

namespace xrun::launchers::kubernetes {
namespace {

namespace fs = std::filesystem;
using Write = std::function<void(std::string_view)>;

std::string entry_head(char type, unsigned mode, const std::string& name, std::uint64_t size) {
  return fmt::format("{} {} {} {}\n{}", type, mode & 0777, name.size(), size, name);
}

// A running job may remove a file at any moment, or add to it.
void pack_file(const Path& path, const std::string& name, const Write& write) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file && errno == ENOENT) return;
  if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("read " + path.string());
  write(entry_head('f', status.st_mode, name, status.st_size));
  std::string block(std::min<off_t>(status.st_size, 1 << 20), '\0');
  for (std::uint64_t left = status.st_size; left > 0;) {
    const ssize_t got =
        ::read(file.get(), block.data(), std::min<std::uint64_t>(left, block.size()));
    if (got < 0) throw_system_error("read " + path.string());
    if (got == 0) throw Error(path.string() + " shrank while it was read; try again");
    write(std::string_view(block).substr(0, got));
    left -= got;
  }
}

class Unpacker {
 public:
  Unpacker(const job::JobDir& dir, const std::function<std::string()>& read)
      : dir_(dir), read_(read) {}

  std::uint64_t run() {
    for (std::uint64_t total = 0;;) {
      char type = 0;
      unsigned mode = 0;
      std::size_t name_length = 0;
      std::uint64_t size = 0;
      if (!(std::istringstream(line()) >> type >> mode >> name_length >> size)) refuse();
      if (type == 'e') return total;
      const Path name = text(name_length);
      // No link leads outside, since an entry can only be in a folder that this stream has made.
      if (!folders_.contains(name.parent_path()) || name.filename() == ".." ||
          name.filename() == "." || !name.has_filename() ||
          name.native().find('\0') < name_length) {
        refuse();
      }
      type == 'd' ? make_folder(name) : place(type, mode, dir_.path / name, size);
      total += size;
    }
  }

 private:
  [[noreturn]] static void refuse() { throw Error("what the pod sent is not a job's directory"); }

  void make_folder(const Path& name) {
    const Path path = dir_.path / name;
    if (!fs::is_directory(fs::symlink_status(path))) fs::remove(path);
    fs::create_directories(path);
    folders_.insert(name);
  }

  void place(char type, unsigned mode, const Path& path, std::uint64_t size) {
    if (path == dir_.manifest()) return copy(size, [](std::string_view /*bytes*/) {});
    fs::create_directories(dir_.path);
    const Path partial = path.parent_path() / (".pulling-" + random_hex(6));
    try {
      if (type == 'l') {
        fs::create_symlink(text(size), partial);
      } else {
        const Fd file = open_file(partial, O_WRONLY | O_CREAT | O_EXCL, (mode & 0777) | 0600);
        copy(size, [&](std::string_view bytes) { write_all(file, bytes, path); });
      }
      fs::rename(partial, path);
    } catch (...) {
      ::unlink(partial.c_str());
      throw;
    }
  }

  void copy(std::uint64_t size, const Write& write) {
    while (size > 0) {
      if (unread_.empty()) unread_ = block_ = read_();
      if (unread_.empty()) throw Error("the pod's directory arrived only in part; try again");
      const std::string_view piece = unread_.substr(0, size);
      write(piece);
      unread_.remove_prefix(piece.size());
      size -= piece.size();
    }
  }

  std::string text(std::uint64_t size) {
    if (size > PATH_MAX) refuse();
    std::string whole;
    copy(size, [&](std::string_view bytes) { whole += bytes; });
    return whole;
  }

  std::string line() {
    std::string whole;
    while (!whole.ends_with('\n') && whole.size() < 100) whole += text(1);
    return whole;
  }

  const job::JobDir& dir_;
  const std::function<std::string()>& read_;
  std::string block_;
  std::string_view unread_;
  std::set<Path> folders_{Path()};
};

}  // namespace

void pack(const job::JobDir& dir, const Write& write) {
  if (!fs::exists(dir.manifest()))
    throw Error("the job has made no directory " + dir.path.string());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(dir.path)) {
    const std::string name = entry.path().lexically_relative(dir.path);
    if (entry.path() == dir.lease() || name.starts_with(MetricsSpool::file_prefix)) continue;
    if (entry.is_symlink()) {
      const std::string target = fs::read_symlink(entry.path());
      write(entry_head('l', 0, name, target.size()) + target);
    } else if (entry.is_directory()) {
      write(entry_head('d', 0, name, 0));
    } else if (entry.is_regular_file()) {
      pack_file(entry.path(), name, write);
    }
  }
  write(entry_head('e', 0, "", 0));
}

std::uint64_t unpack(const job::JobDir& dir, const std::function<std::string()>& read) {
  return Unpacker(dir, read).run();
}

}  // namespace xrun::launchers::kubernetes
