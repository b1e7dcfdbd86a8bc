#pragma once

#include <functional>
#include <optional>
#include <string>

#include "node/child_program.hpp"
#include "node/warm/request.hpp"

namespace xrun::node {

// A rank's program that a server of the pool has forked. Its parent is a keeper, which does for it
// what a ChildProgram does, on the orders of this object.
class WarmProgram {
 public:
  // `on_cold` gets the reason why there is no warm start. No line of the script has run then, and
  // none of the handlers is called.
  WarmProgram(EventLoop& loop, ProgramHandlers handlers,
              std::function<void(const std::string&)> on_cold)
      : loop_(loop), handlers_(std::move(handlers)), on_cold_(std::move(on_cold)) {}

  void start(int pool, const job::JobSpec& spec, const ProcessOptions& program);
  void stop(message::Stop::How how);

 private:
  void handle(const message::Message& message);
  void on_closed();
  void end_strays();

  EventLoop& loop_;
  ProgramHandlers handlers_;
  std::function<void(const std::string&)> on_cold_;
  std::optional<Channel> keeper_;
  std::string mark_;  // a variable that only this rank's processes have
  pid_t pid_ = 0;
  bool has_ended_ = false;
  bool is_gone_ = false;
  EventLoop::Watch timer_;
};

// Says why a job whose supervisor has no pool starts cold.
std::string why_no_pool(const job::JobSpec& spec);

// `xrun keep`: is the parent of a program that a server has forked.
int run_keeper(pid_t program, Seconds grace);

}  // namespace xrun::node
