#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/files.hpp"
#include "launchers/kubernetes/frames.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::launchers::kubernetes {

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

  explicit Mirror(job::JobDir dir);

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
  Offsets sizes_;                               // with what is not written yet
  std::map<std::string, std::int64_t> shifts_;  // an offset here, less the same in the pod's file
  std::map<std::string, std::string> unwritten_;
  std::string saved_state_;
};

}  // namespace xrun::launchers::kubernetes
