#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "base/files.hpp"
#include "xrun/event_loop.hpp"
#include "xrun/job/events.hpp"

// What a job's coordinator, its supervisors and their workers say to each other.
// An attempt goes Prepare, Prepared, Start, then perhaps Stop, then RankEnded and Idle.
namespace xrun::node {
namespace message {

// The coordinator sends this to whoever connects, so that a token goes only to the right job.
struct Greeting {
  std::string run_id;
  std::string address;  // on launcher.network, if that is set
};
struct Hello {
  int member = 0;
  int ranks = 0;  // how many it runs; 0 from `xrun cancel`, which only asks the job to stop
  std::string host;
  std::string token;
  std::string spec_digest;
};
struct Welcome {};
struct Refusal {
  std::string reason;
  bool try_again = false;
};
struct Ping {};

struct Prepare {
  int rank = 0;  // the receiver's first rank
  int world_size = 0;
};
// When rank 0 sends it, this says that the job's directory is there.
struct Prepared {
  int master_port = 0;
  std::string error;
  bool sees_directory = true;
};
struct Start {
  int attempt = 0;
  std::string master_address;
  int master_port = 0;
  bool is_directory_shared = true;
  std::optional<std::string> pins;  // set if an earlier attempt has settled the config
};
// Rank 0's worker sends this, and the coordinator passes the pins on to all workers.
struct Settled {
  job::SettledConfig config;
};
// A worker sends this to its supervisor.
struct Running {
  int process_group = 0;
};
struct Output {
  int rank = 0;
  std::string bytes;
};
struct Stop {
  // `after_failure` is gentle too, but first tells the program that one of its peers is gone.
  enum class How { gently, with_stacks, at_once, after_failure };
  How how = How::gently;
};
struct RankEnded {
  job::RankRecord record;
  std::string error;      // set when it was not the program that failed
  std::string exception;  // what a Python program died of
  bool wants_other_shape = false;
  double cpu_seconds = 0;  // these two are as in ExitStatus
  double peak_memory = 0;
};
// What the ranks of one supervisor use now. Memory is in bytes.
struct Usage {
  double cpu_seconds = 0;  // so far, of those that still run
  double cores = 0;        // that were busy on average, since the sample before
  double memory = 0;
  std::vector<double> gpu_percents;
  double gpu_memory = 0;  // of the fullest
};
// No process of the attempt is left under this supervisor.
struct Idle {};

struct Probe {};
// Answers a Probe with how long each running rank has given no output and no heartbeat.
struct Silence {
  std::vector<std::pair<int, Seconds>> ranks;
};

// The supervisor was told to stop, and takes no part in another attempt.
struct Leaving {
  std::string reason;
};
struct Finish {
  job::Outcome outcome;
};

using Message =
    std::variant<Greeting, Hello, Welcome, Refusal, Ping, Prepare, Prepared, Start, Running, Output,
                 Stop, RankEnded, Idle, Probe, Silence, Leaving, Finish, Settled, Usage>;

// Returns a line of JSON, followed by the bytes of an Output.
std::string encode(const Message& message);
// Takes the first message off `bytes`, if it is whole. Throws an Error if they are no message.
std::optional<Message> decode(std::string_view& bytes);

// Makes one visitor for std::visit out of a lambda for each kind of message.
template <typename... Handlers>
struct Cases : Handlers... {
  using Handlers::operator()...;
};

}  // namespace message

// Sends and receives messages over a stream socket. A handler may replace the handlers or destroy
// the channel.
class Channel {
 public:
  struct Handlers {
    std::function<void(const message::Message&)> on_message;
    // The channel calls this once, and never from send(). `how` is such as "closed its connection".
    std::function<void(const std::string& how)> on_closed;
  };

  Channel(EventLoop& loop, Fd socket);

  void handle_with(Handlers handlers);
  // Never blocks: what the socket does not take is queued.
  void send(const message::Message& message);
  // Sends pings, and counts a peer that has been silent for `limit` as gone, unless that is 0.
  void keep_alive(Seconds limit);

  bool has_backlog() const;
  // Calls back once, when the backlog has been sent.
  void when_drained(EventLoop::Callback callback) { on_drained_ = std::move(callback); }
  const Fd& socket() const { return socket_; }

 private:
  void receive();
  void flush();
  // Sends as much as the socket takes of what is queued and then `bytes`.
  void push(std::string_view bytes);
  void close(const std::string& how);

  EventLoop& loop_;
  Fd socket_;
  std::shared_ptr<Handlers> handlers_;
  std::shared_ptr<void> alive_ = std::make_shared<char>();
  std::string incoming_;
  mutable std::mutex outgoing_mutex_;
  std::string outgoing_;
  int silent_turns_ = 0;
  EventLoop::Callback on_drained_;
  EventLoop::Watch readable_;
  EventLoop::Watch writable_;
  EventLoop::Watch silence_;
  std::jthread pinger_;  // last, so that it ends first
};

}  // namespace xrun::node
