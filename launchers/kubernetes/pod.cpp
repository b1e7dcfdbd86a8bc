#include "launchers/kubernetes/pod.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <set>
#include <span>

#include "base/reaper.hpp"
#include "base/text.hpp"
#include "launchers/kubernetes/stream.hpp"
#include "node/program.hpp"
#include "node/supervisor.hpp"
#include "node/worker.hpp"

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
    throw Error(fmt::format(
        "the pod's archive cannot be extracted ({}). Try again. If an older xrun made the run, "
        "add --xrun-image IMAGE, where IMAGE has this version of xrun on its PATH.",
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

// Once a job has ended, Kubernetes deletes the pods that still run, and their logs with them. So
// the other pods leave it to node 0's to end the job, unless that takes this long.
constexpr Seconds wait_for_node_zero{20};
// A deleted pod's log goes when it exits, and a reader may only just be connecting.
constexpr Seconds wait_for_readers{2};

// Standard output is a pod's only way to the submitter, so a failure to write is an Error.
void write_to_stdout(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    throw_system_error("write to standard output");
  }
}

// Process 1 of a job's pod. It runs the supervisor, and on node 0 streams the job's files to
// stdout.
class PodProcess {
 public:
  PodProcess(const Path& spec_file, const std::string& endpoint, int node_rank)
      : spec_(job::read_spec(spec_file)), leads_(node_rank == 0) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
      watches_.push_back(loop_.on_signal(signal, [this, signal] {
        is_told_to_stop_ = true;
        if (!status_) ::kill(supervisor_, signal);
      }));
    }
    Pipe errors = make_pipe();
    ProcessOptions node{.argv = {own_executable(), "node", "--spec", spec_file, "--endpoint",
                                 endpoint, "--node-rank", std::to_string(node_rank)},
                        .descriptors = {-1, errors.write.get(), errors.write.get()}};
    // Kubeflow's settings for torchrun would make a program that starts its own ranks join others.
    std::erase_if(node.environment,
                  [](const auto& entry) { return entry.first.starts_with("PET_"); });
    supervisor_ = reaper_.spawn(node, [this](ExitStatus status) {
      status_ = status;
      reaper_.end_all(spec_.resources.grace, [this] { is_alone_ = true; });
    });
    errors_ = std::move(errors.read);
    error_watch_ = loop_.on_readable(errors_.get(), [this] { pass_on_errors(); });
    if (!leads_) return;
    watches_.push_back(loop_.every(Seconds(0.5), [this] { stream(); }));
    watches_.push_back(loop_.every(Seconds(15), [this] { sender_.send_summary(); }));
  }

  int run() {
    loop_.run_until([this] { return is_alone_ && !error_watch_; });
    if (leads_) {
      stream();
      sender_.send_summary();
    }
    const int status = exit_status();
    if (status != 0) std::ofstream("/dev/termination-log") << node::reason_in(last_errors_);
    if (leads_ && is_told_to_stop_) linger(wait_for_readers);
    if (!leads_ && status != pod_interrupted) linger(wait_for_node_zero);
    return status;
  }

 private:
  int exit_status() const {
    if (status_->signal) return is_told_to_stop_ ? pod_interrupted : 128 + *status_->signal;
    return status_->code == node::node_interrupted ? pod_interrupted : *status_->code;
  }

  void linger(Seconds time) {
    bool is_time = false;
    const auto timer = loop_.after(time, [&] { is_time = true; });
    loop_.run_until([&] { return is_time || (!leads_ && is_told_to_stop_); });
  }

  void pass_on_errors() {
    std::array<char, 16384> buffer{};
    const ssize_t got = ::read(errors_.get(), buffer.data(), buffer.size());
    if (got <= 0) return error_watch_.reset();
    std::fwrite(buffer.data(), 1, got, stderr);
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), buffer.size()));
    last_errors_.append(buffer.data(), got);
  }

  // Trouble with the stream must not end the job.
  void stream() {
    if (!spool_ && !node::sees_directory(spec_)) return;
    const auto trying = [this](const std::function<void()>& step) {
      try {
        step();
      } catch (const std::exception& error) {
        if (std::exchange(trouble_, error.what()) == error.what()) return;
        std::fprintf(stderr, "xrun: cannot stream the job's files: %s\n", error.what());
      }
    };
    trying([&] {
      if (!spool_) spool_.emplace(job::JobDir{spec_.dir});
      sender_.send_updates([&] { trying([this] { spool_->update(); }); });
    });
  }

  job::JobSpec spec_;
  bool leads_;
  EventLoop loop_;
  Reaper reaper_{loop_};
  Sender sender_{{spec_.dir}, {}, write_to_stdout};
  std::optional<MetricsSpool> spool_;  // set once rank 0 has made the directory
  std::string trouble_;
  pid_t supervisor_ = 0;
  std::optional<ExitStatus> status_;
  Fd errors_;
  std::string last_errors_;
  bool is_told_to_stop_ = false;
  bool is_alone_ = false;
  EventLoop::Watch error_watch_;
  std::vector<EventLoop::Watch> watches_;
};

bool has_other_processes() {
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc"), [](const auto& entry) {
    const auto pid = parse_index(entry.path().filename().string());
    return pid && *pid != 1 && std::cmp_not_equal(*pid, ::getpid());
  });
}

// Writes the frames of a job's files to stdout. `offsets` says where to start, as FILE=OFFSET.
void replay_files(const job::JobDir& dir, std::span<const std::string> offsets) {
  Offsets sent;
  for (const std::string& entry : offsets) {
    const auto parts = split(entry, '=');
    const auto offset = parse_index(parts.back());
    if (parts.size() != 2 || !offset) throw UsageError("'" + entry + "' is not FILE=OFFSET");
    sent[parts.front()] = *offset;
  }
  Sender(dir, std::move(sent), write_to_stdout).send_updates();
}

// Makes the pod that this runs in kill its ranks, with no grace.
void kill_ranks() {
  // Outside a pod, process 1 is somebody else.
  const std::string first = read_file("/proc/1/cmdline").value_or("");
  const auto words = split(first, '\0');
  if (words.size() < 3 || words[1] != "pod" || words[2] != "node") {
    throw Error("this is not the pod of a job");
  }
  if (::kill(1, SIGQUIT) != 0) throw_system_error("signal the pod's first process");
}

// Process 1 of a reader pod. It returns once no other process has run in the pod for a while.
void idle_while_used() {
  constexpr int most_idle_seconds = 120;
  EventLoop loop;
  int idle_seconds = 0;
  bool is_stopped = false;
  const auto stop = loop.on_signal(SIGTERM, [&] { is_stopped = true; });
  const auto tick =
      loop.every(Seconds(1), [&] { idle_seconds = has_other_processes() ? 0 : idle_seconds + 1; });
  loop.run_until([&] { return is_stopped || idle_seconds > most_idle_seconds; });
}

// Copies this xrun and its libraries into the folder's bin/ and lib/.
void install_into(const Path& folder, bool with_trainer) {
  // Each program has its libraries in a folder of its own name, and the image's others stay.
  const auto install = [&](const Path& program, const char* name) {
    const Path libraries = program.parent_path().parent_path() / "lib" / name;
    for (const char* part : {"bin", "lib"}) {
      fs::create_directories(folder / part);
      fs::remove_all(folder / part / name);  // an init container may be run twice
    }
    fs::copy_file(program, folder / "bin" / name);
    if (!fs::exists(libraries)) return;
    fs::copy(libraries, folder / "lib" / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  };
  install(own_executable(), "xrun");
  if (const auto trainer = with_trainer ? node::find_trainer() : std::nullopt)
    install(fs::canonical(*trainer), job::trainer_program);
}

int run_action(const Words& words) {
  const std::string& action = words.at(1);
  const std::string dir = option_in(words, "--dir");
  if (action == "node") {
    // --first is the rank of the first node of this pod's template, and --index counts from there.
    const int rank = number_in(words, "--first") + number_in(words, "--index");
    return PodProcess(option_in(words, "--spec"), option_in(words, "--endpoint"), rank).run();
  }
  if (action == "idle") {
    idle_while_used();
  } else if (action == "kill") {
    kill_ranks();
  } else if (action == "replay" && !dir.empty()) {
    replay_files({dir}, std::span(words).subspan(4));  // after "pod replay --dir DIR"
  } else if (action == "pack" && !dir.empty()) {
    write_tar({dir}, STDOUT_FILENO);
  } else if (action == "install" && !dir.empty()) {
    install_into(dir, std::ranges::count(words, "--trainer") > 0);
  } else {
    throw UsageError("'xrun pod' is for the Kubernetes launcher. Is its xrun of the same version?");
  }
  return 0;
}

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

HelperCommand pod_command() {
  return {"pod", {"node", "kill", "replay", "pack", "idle", "install"}, run_action};
}

}  // namespace xrun::launchers::kubernetes
