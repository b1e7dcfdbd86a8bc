#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// A job's growing files reach the submitter in the log of node 0's pod, one piece a line:
//
//   @logs/rank0.log 1024 epoch 3\n
//
// The bytes are printable ASCII, with \n, \\ and \xHH for the rest. Since each piece says where it
// belongs, a log can be read twice, and a part that the cluster has dropped is noticed.
namespace xrun::launchers::kubernetes {

inline constexpr const char* events_file = "events.jsonl";
inline constexpr const char* metrics_file = "metrics.jsonl";

// How much of each file has been passed on.
using Offsets = std::map<std::string, std::uint64_t>;

struct Frame {
  std::string file;
  std::uint64_t offset = 0;
  std::string bytes;  // none: the frame only tells how long the file is
};

// Returns whole lines, each short enough that no container runtime splits it.
std::string encode_frames(std::string_view file, std::uint64_t offset, std::string_view bytes);
// Returns nothing if the line is no frame, or names a file that is not streamed.
std::optional<Frame> decode_frame(std::string_view line);

}  // namespace xrun::launchers::kubernetes
