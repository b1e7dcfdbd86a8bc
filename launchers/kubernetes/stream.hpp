#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "job/metrics/reader.hpp"
#include "job/secrets.hpp"
#include "xrun/job/events.hpp"

// A job's growing files reach the submitter in the log of node 0's pod, one piece a line:
//
//   @logs/rank0.log 1024 epoch 3\n
//
// The bytes are printable ASCII, with \n, \\ and \xHH for the rest. Since each piece says where it
// belongs, a log can be read twice, and a part that the cluster has dropped is noticed.
// In a pack, each line starts with its job's index, and `INDEX!OUTCOME` tells of a job's end.
namespace xrun::launchers::kubernetes {

inline constexpr const char* events_file = "events.jsonl";
inline constexpr const char* metrics_file = "metrics.jsonl";

// How much of each file has been passed on.
using Offsets = std::map<std::string, std::uint64_t>;

struct Frame {
  std::string file;
  std::uint64_t offset = 0;
  std::string bytes;       // none: the frame only tells how long the file is
  std::optional<int> job;  // set in a pack
};

// Returns whole lines, each short enough that no container runtime splits it.
std::string encode_frames(std::string_view file, std::uint64_t offset, std::string_view bytes,
                          std::optional<int> job = {});
// Returns nothing if the line is no frame, or names a file that is not streamed.
std::optional<Frame> decode_frame(std::string_view line);
std::string encode_ending(int job, job::Outcome outcome);
std::optional<std::pair<int, job::Outcome>> decode_ending(std::string_view line);

// Standard output is a pod's only way to the submitter, so a failure to write is an Error.
void write_to_stdout(std::string_view bytes);

// Keeps the metrics of all formats in one file that only grows, so that an offset into them means
// the same to every pod that a job has. Only node 0's pod writes it.
class MetricsSpool {
 public:
  static constexpr std::string_view file_prefix = ".streamed-";

  explicit MetricsSpool(job::JobDir dir);
  void update();

 private:
  job::JobDir dir_;
  job::MetricsReader reader_;
  job::MetricsLineWriter unwritten_;
  std::set<std::string> told_;
};

// Turns what is new in a job's directory into frames.
class Sender {
 public:
  using Write = std::function<void(std::string_view)>;

  Sender(job::JobDir dir, Offsets sent, Write write, std::optional<int> job = {})
      : dir_(std::move(dir)), sent_(std::move(sent)), write_(std::move(write)), job_(job) {}

  // Events go last, so that whoever learns of the job's end has all the rest.
  void send_updates(const std::function<void()>& gather_metrics = {});
  // Sends every file's length and all events again, for a reader who finds the start of the log
  // rotated away. It sends nothing while the log is too short for that to happen.
  void send_summary();

 private:
  void send(const std::string& name, const Path& path, std::uint64_t end);

  job::JobDir dir_;
  Offsets sent_;
  Write write_;
  std::optional<int> job_;
  std::uint64_t written_ = 0;
};

// The submitter's copy of a job's streamed files. They only grow, and their lengths say what has
// arrived, so a driver may be killed at any moment.
class Mirror {
 public:
  // Where reading is to go on.
  struct Bookmark {
    std::string pod;      // its uid
    std::string created;  // when that pod was created
    std::string time;     // of the last line taken from its log
  };

  explicit Mirror(job::JobDir dir, config::Mask mask = config::Mask());

  Bookmark bookmark;

  // Takes what is new in a frame. Returns false, and takes nothing, if bytes before it are missing.
  bool take(const Frame& frame);
  // Gives up the bytes that are missing before a frame.
  void skip_to(const Frame& frame);
  // From now on frames come from a new, empty directory, and are added to what is here.
  void start_over();
  Offsets offsets();
  // Writes what has been taken, and the bookmark.
  void save();

 private:
  std::uint64_t& size_of(const std::string& file);
  void add(const std::string& file, std::string_view bytes);
  void write_files();

  job::JobDir dir_;
  config::Mask mask_;
  std::map<std::string, job::LogGuard> guards_;
  Offsets sizes_;                               // with what is not written yet
  std::map<std::string, std::int64_t> shifts_;  // an offset here, less the same in the pod's file
  std::map<std::string, std::string> unwritten_;
  std::string saved_state_;
};

}  // namespace xrun::launchers::kubernetes
