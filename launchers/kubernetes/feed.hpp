#pragma once

#include "launchers/kubernetes/mirror.hpp"
#include "launchers/kubernetes/submission.hpp"
#include "launchers/kubernetes/workload.hpp"

namespace xrun::launchers::kubernetes {

// Fills one job's mirror from the logs of its node 0, and from its directory where those have gaps.
class Feed {
 public:
  // `on_closed` is called from the loop when a log that was being followed has come to its end.
  Feed(const LauncherContext& context, Job job, Submission submission,
       EventLoop::Callback on_closed);

  // Reads what there is now. With `follow` it returns at once, and reads on from the loop.
  void update(const Workload& workload, bool follow);
  // Reads the rest of a job whose pods have all ended. With `needs_outcome` it also reads the
  // volume if the logs do not tell how the job ended. This and update() throw Unreachable.
  void finish(const Workload& workload, bool needs_outcome);
  // Reads the logs alone, and starts nothing in the cluster. Returns false if update() or finish()
  // would get more from the job's directory.
  bool read_logs(const Workload& workload);

 private:
  // What to do where the cluster has dropped a part of a log.
  enum class Gaps {
    stop,   // read no further
    skip,   // mark the gap in the mirror, and give up what is missing
    leave,  // take what is whole, and leave the gap for a later reader to fill
  };

  bool has_unread_log(const Pod& pod) const;
  bool logs_tell_outcome(const Workload& workload) const;
  bool is_blocked(Gaps gaps) const { return has_gap_ && gaps == Gaps::stop; }
  void switch_to(const Pod& pod);
  Words log_command(const Pod& pod) const;
  void read_log(const Pod& pod, Gaps gaps);
  void follow_log(const Pod& pod);
  void stop_following(bool drain);
  void take(std::string_view bytes, bool has_times, Gaps gaps);
  bool read_directory(const Pod* leader);

  const LauncherContext& context_;
  Job job_;
  Options options_;
  Submission submission_;
  EventLoop::Callback on_closed_;
  Mirror mirror_;
  std::string partial_line_;
  bool has_gap_ = false;     // the cluster has dropped a part of the log
  std::string read_to_end_;  // the uid of a pod whose whole log has been read
  std::optional<KubectlStream> follower_;
  EventLoop::Watch readable_;
};

}  // namespace xrun::launchers::kubernetes
