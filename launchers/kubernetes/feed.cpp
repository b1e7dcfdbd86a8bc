#include "launchers/kubernetes/feed.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "launchers/kubernetes/directory_access.hpp"
#include "launchers/kubernetes/manifests.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr Seconds read_timeout{20};

}  // namespace

Feed::Feed(const LauncherContext& context, Job job, Submission submission,
           EventLoop::Callback on_closed)
    : context_(context),
      job_(std::move(job)),
      options_(Options::of(*job_)),
      submission_(std::move(submission)),
      on_closed_(std::move(on_closed)),
      mirror_(context.sweep.mirror(job_->index)) {}

void Feed::update(const Workload& workload, bool follow) {
  for (const Pod& pod : workload.pods) {
    if (!has_unread_log(pod)) continue;
    switch_to(pod);
    if (pod.is_running && follower_) continue;
    stop_following(false);
    if (!pod.is_running || !follow) read_log(pod, Gaps::stop);
    if (has_gap_ && !read_directory(workload.leader())) read_log(pod, Gaps::skip);
    if (pod.is_running && follow) follow_log(pod);
    if (!pod.is_running) read_to_end_ = pod.uid;
  }
}

void Feed::finish(const Workload& workload, bool needs_outcome) {
  stop_following(true);
  update(workload, false);
  if (options_.claim.empty()) return;
  if (has_gap_ || (needs_outcome && !logs_tell_outcome(workload))) read_directory(nullptr);
}

bool Feed::read_logs(const Workload& workload) {
  for (const Pod& pod : workload.pods) {
    if (!has_unread_log(pod)) continue;
    switch_to(pod);
    const bool has_directory = pod.is_running || !options_.claim.empty();
    read_log(pod, has_directory ? Gaps::leave : Gaps::skip);
  }
  return !has_gap_ &&
         (options_.claim.empty() || !workload.is_over() || logs_tell_outcome(workload));
}

bool Feed::has_unread_log(const Pod& pod) const {
  const bool is_past = pod.created < mirror_.bookmark.created || pod.uid == read_to_end_;
  return pod.leads && pod.has_log && !is_past;
}

// A node 0 that ended by itself is still there, and its log has all of the job's events.
bool Feed::logs_tell_outcome(const Workload& workload) const {
  return std::ranges::any_of(workload.pods, [&](const Pod& pod) {
    return pod.leads && (pod.failure || workload.state == Workload::State::succeeded);
  });
}

void Feed::switch_to(const Pod& pod) {
  if (pod.uid == mirror_.bookmark.pod) return;
  stop_following(true);
  if (options_.claim.empty()) mirror_.start_over();
  mirror_.bookmark = {pod.uid, pod.created};
  mirror_.save();
  has_gap_ = false;  // a new pod sends all from the start
}

Words Feed::log_command(const Pod& pod) const {
  Words words{"logs", pod.name, "--container=" + container_name(options_.kind), "--timestamps"};
  if (!mirror_.bookmark.time.empty()) words.push_back("--since-time=" + mirror_.bookmark.time);
  return words;
}

void Feed::read_log(const Pod& pod, Gaps gaps) {
  has_gap_ = false;
  partial_line_.clear();
  try {
    KubectlStream log(submission_.kubectl, log_command(pod));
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

void Feed::follow_log(const Pod& pod) {
  Words words = log_command(pod);
  words.emplace_back("--follow");
  partial_line_.clear();
  follower_.emplace(submission_.kubectl, words);
  readable_ = context_.loop.on_readable(follower_->descriptor(), [this] {
    try {
      const std::string bytes = follower_->read(read_timeout);
      take(bytes, true, Gaps::stop);
      if (!bytes.empty() && !has_gap_) return;
      on_closed_();
      stop_following(false);
    } catch (const Error&) {
      // The next poll follows the log again. What stays unread is fetched when the job ends.
      stop_following(false);
    }
  });
}

void Feed::stop_following(bool drain) {
  readable_.reset();
  try {
    for (std::string bytes; drain && follower_ && !(bytes = follower_->read(Seconds(3))).empty();) {
      take(bytes, true, Gaps::stop);
    }
    follower_.reset();
  } catch (const Error&) {
    follower_.reset();  // a deleted pod's log may end in any way
  }
}

void Feed::take(std::string_view bytes, bool has_times, Gaps gaps) {
  std::string_view rest = partial_line_.append(bytes);
  for (std::size_t end = 0;
       !is_blocked(gaps) && (end = rest.find('\n')) != std::string_view::npos;) {
    std::string_view line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    const std::string_view time = line.substr(0, has_times ? line.find(' ') : 0);
    line.remove_prefix(has_times ? std::min(time.size() + 1, line.size()) : 0);
    const auto frame = decode_frame(line);
    if (!frame) continue;
    if (!mirror_.take(*frame)) {
      has_gap_ = gaps != Gaps::skip;
      // Events are not given up, since a summary brings all of them again.
      if (has_gap_ || frame->file == events_file) continue;
      mirror_.skip_to(*frame);
      mirror_.take(*frame);
    }
    if (has_times && !has_gap_) mirror_.bookmark.time = time;
  }
  partial_line_.erase(0, partial_line_.size() - rest.size());
  mirror_.save();
}

bool Feed::read_directory(const Pod* leader) {
  Words offsets;
  for (const auto& [file, offset] : mirror_.offsets()) {
    offsets.push_back(fmt::format("{}={}", file, offset));
  }
  has_gap_ = false;
  partial_line_.clear();
  try {
    const DirectoryAccess access(*job_, submission_, leader, Seconds(90));
    KubectlStream frames = access.run("replay", offsets);
    for (std::string bytes; !(bytes = frames.read(read_timeout)).empty();) {
      take(bytes, false, Gaps::stop);
    }
    return true;
  } catch (const Unreachable&) {
    throw;
  } catch (const Error& error) {
    context_.notice(
        fmt::format("a part of job {}'s output cannot be fetched: {}", job_->index, error.what()));
    return false;
  }
}

}  // namespace xrun::launchers::kubernetes
