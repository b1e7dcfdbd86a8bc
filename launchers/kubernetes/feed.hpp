#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "launchers/kubernetes/stream.hpp"
#include "launchers/kubernetes/submission.hpp"

namespace xrun::launchers::kubernetes {

// Fills a job's mirror from the logs of its node 0, and from its directory where those have gaps.
// For a pack it does that for all of the jobs.
class Feed {
 public:
  // `on_closed` is called from the loop when a log that was being followed has come to its end, or
  // a job of a pack has.
  Feed(const LauncherContext& context, Job job, const Submission& submission,
       EventLoop::Callback on_closed)
      : context_(context),
        job_(std::move(job)),
        options_(Options::of(*job_)),
        kubectl_(submission.kubectl),
        on_closed_(std::move(on_closed)),
        mirror_(options_.pack > 1
                    ? job::JobDir{context.sweep.launcher_files("kubernetes") / submission.name}
                    : context.sweep.mirror(job_->index),
                job::mask_for(*job_)) {}

  void add_to_pack(const job::JobSpec& spec) {
    packed_.try_emplace(spec.index, context_.sweep.mirror(spec.index), job::mask_for(spec));
  }
  // Returns the jobs of the pack that have ended since the last call, and reads no more of them.
  std::map<int, job::Outcome> take_endings() {
    for (const auto& [index, outcome] : endings_) packed_.erase(index);
    has_told_ = false;
    return std::exchange(endings_, {});
  }

  // Reads what there is now. With `follow` it returns at once, and reads on from the loop.
  void update(const Workload& workload, bool follow) {
    for (const Pod& pod : workload.pods) {
      if (!has_unread_log(pod)) continue;
      switch_to(pod);
      if (pod.is_running && follower_) continue;
      stop_following(false);
      if (!pod.is_running || !follow) read_log(pod, Gaps::stop);
      if (has_gap_ && !read_directory(workload.leader())) read_log(pod, Gaps::skip);
      if (pod.is_running && follow) follow_log(pod);
      if (pod.is_over) read_to_end_ = pod.uid;
    }
  }

  // Reads the rest of a job whose pods have all ended. With `needs_outcome` it also reads the
  // volume if the logs do not tell how the job ended. This and update() throw Unreachable.
  void finish(const Workload& workload, bool needs_outcome) {
    stop_following(true);
    update(workload, false);
    if (options_.claim.empty()) return;
    if (has_gap_ || (needs_outcome && !logs_tell_outcome(workload))) read_directory(nullptr);
  }

  // Reads the logs alone, and starts nothing in the cluster. Returns false if update() or finish()
  // would get more from the job's directory.
  bool read_logs(const Workload& workload) {
    for (const Pod& pod : workload.pods) {
      if (!has_unread_log(pod)) continue;
      switch_to(pod);
      const bool has_directory = pod.is_running || !options_.claim.empty();
      read_log(pod, has_directory ? Gaps::leave : Gaps::skip);
    }
    return !has_gap_ &&
           (options_.claim.empty() || !workload.is_over() || logs_tell_outcome(workload));
  }

 private:
  static constexpr Seconds read_timeout{20};

  // What to do where the cluster has dropped a part of a log.
  enum class Gaps {
    stop,   // read no further
    skip,   // mark the gap in the mirror, and give up what is missing
    leave,  // take what is whole, and leave the gap for a later reader to fill
  };

  bool has_unread_log(const Pod& pod) const {
    const bool is_past = pod.created < mirror_.bookmark.created || pod.uid == read_to_end_;
    return pod.leads && pod.has_log && !is_past;
  }

  // A node 0 that ended by itself is still there, and its log has all of the job's events.
  bool logs_tell_outcome(const Workload& workload) const {
    return std::ranges::any_of(workload.pods, [&](const Pod& pod) {
      if (options_.pack > 1) return packed_.size() == endings_.size();
      return pod.leads && (pod.failure || workload.state == Workload::State::succeeded);
    });
  }

  bool is_blocked(Gaps gaps) const { return has_gap_ && gaps == Gaps::stop; }

  void switch_to(const Pod& pod) {
    if (pod.uid == mirror_.bookmark.pod) return;
    stop_following(true);
    if (options_.claim.empty()) mirror_.start_over();
    mirror_.bookmark = {pod.uid, pod.created};
    mirror_.save();
    has_gap_ = false;  // a new pod sends all from the start
  }

  Words log_command(const Pod& pod) const {
    Words words{"logs", pod.name, "--container=" + container_name(options_.kind), "--timestamps"};
    if (!mirror_.bookmark.time.empty()) words.push_back("--since-time=" + mirror_.bookmark.time);
    return words;
  }

  void read_log(const Pod& pod, Gaps gaps) {
    has_gap_ = false;
    partial_line_.clear();
    try {
      KubectlStream log(kubectl_, log_command(pod));
      for (std::string bytes; !is_blocked(gaps) && !(bytes = log.read(read_timeout)).empty();) {
        take(bytes, true, gaps);
      }
    } catch (const Unreachable&) {
      throw;
    } catch (const Error& error) {
      has_gap_ = gaps != Gaps::skip && !pod.is_being_deleted;
      if (gaps == Gaps::skip) {
        context_.notice(fmt::format("cannot read job {}'s log: {}", job_->index, error.what()));
      }
    }
  }

  void follow_log(const Pod& pod) {
    Words words = log_command(pod);
    words.emplace_back("--follow");
    partial_line_.clear();
    follower_.emplace(kubectl_, words);
    readable_ = context_.loop.on_readable(follower_->descriptor(), [this] {
      try {
        const std::string bytes = follower_->read(read_timeout);
        take(bytes, true, Gaps::stop);
        if (!endings_.empty() && !std::exchange(has_told_, true)) on_closed_();
        if (!bytes.empty() && !has_gap_) return;
        on_closed_();
        stop_following(false);
      } catch (const Error&) {
        // The next poll follows the log again. What stays unread is fetched when the job ends.
        stop_following(false);
      }
    });
  }

  void stop_following(bool drain) {
    readable_.reset();
    try {
      for (std::string bytes;
           drain && follower_ && !(bytes = follower_->read(Seconds(3))).empty();) {
        take(bytes, true, Gaps::stop);
      }
      follower_.reset();
    } catch (const Error&) {
      follower_.reset();  // a deleted pod's log may end in any way
    }
  }

  void take(std::string_view bytes, bool has_times, Gaps gaps) {
    std::string_view rest = partial_line_.append(bytes);
    std::set<Mirror*> written;
    for (std::size_t end = 0;
         !is_blocked(gaps) && (end = rest.find('\n')) != std::string_view::npos;) {
      std::string_view line = rest.substr(0, end);
      rest.remove_prefix(end + 1);
      const std::string_view time = line.substr(0, has_times ? line.find(' ') : 0);
      line.remove_prefix(has_times ? std::min(time.size() + 1, line.size()) : 0);
      if (const auto ending = decode_ending(line);
          ending && !has_gap_ && packed_.contains(ending->first))
        endings_.insert(*ending);
      const auto frame = decode_frame(line);
      if (!frame || (frame->job && !packed_.contains(*frame->job))) continue;
      Mirror& mirror = frame->job ? packed_.at(*frame->job) : mirror_;
      if (frame->job) written.insert(&mirror);
      if (!mirror.take(*frame)) {
        has_gap_ = gaps != Gaps::skip;
        // Events are not given up, since a summary brings all of them again.
        if (has_gap_ || frame->file == events_file) continue;
        mirror.skip_to(*frame);
        mirror.take(*frame);
      }
      if (has_times && !has_gap_) mirror_.bookmark.time = time;
    }
    partial_line_.erase(0, partial_line_.size() - rest.size());
    for (Mirror* mirror : written) mirror->save();
    mirror_.save();
  }

  bool read_directory(const Pod* leader) {
    const bool is_pack = options_.pack > 1;
    Words action{"replay", "--dir", is_pack ? Path(job_->dir).parent_path().string() : job_->dir};
    for (const auto& [file, offset] : is_pack ? Offsets() : mirror_.offsets())
      action.push_back(fmt::format("{}={}", file, offset));
    for (auto& [index, mirror] : packed_) {
      for (const auto& [file, offset] : mirror.offsets())
        action.push_back(fmt::format("{}@{}={}", index, file, offset));
    }
    has_gap_ = false;
    partial_line_.clear();
    try {
      run_on_directory(*job_, kubectl_, leader, Seconds(90), action, [this](KubectlStream& frames) {
        for (std::string bytes; !(bytes = frames.read(read_timeout)).empty();) {
          take(bytes, false, Gaps::stop);
        }
      });
      return true;
    } catch (const Unreachable&) {
      throw;
    } catch (const Error& error) {
      context_.notice(fmt::format("a part of job {}'s output cannot be fetched: {}", job_->index,
                                  error.what()));
      return false;
    }
  }

  const LauncherContext& context_;
  Job job_;
  Options options_;
  Kubectl kubectl_;
  EventLoop::Callback on_closed_;
  Mirror mirror_;  // a pack's holds only the bookmark
  std::map<int, Mirror> packed_;
  std::map<int, job::Outcome> endings_;
  bool has_told_ = false;  // of those
  std::string partial_line_;
  bool has_gap_ = false;     // the cluster has dropped a part of the log
  std::string read_to_end_;  // the uid of a pod whose whole log has been read
  std::optional<KubectlStream> follower_;
  EventLoop::Watch readable_;
};

}  // namespace xrun::launchers::kubernetes
