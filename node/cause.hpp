#pragma once

#include <set>
#include <span>
#include <string>

#include "node/messages.hpp"

namespace xrun::node {

// Why an attempt is ending. The first cause of a failure is told from those that follow from it.
struct Cause {
  enum class Kind {
    secondary,    // a rank failed, but it seems to be because of another rank or a signal
    program,      // a rank failed, hung or ran out of time
    fatal,        // another attempt would fail alike
    node_lost,    // a supervisor died or went silent
    interrupted,  // a supervisor was told to stop
    growth,       // an elastic job has a new node to take in
  };

  // How many of a log's last lines of_rank() should get. NCCL's errors end with two long stacks.
  static constexpr std::size_t lines_to_read = 80;

  Kind kind = Kind::program;
  job::Failure failure;
  bool is_timeout = false;  // the rank gave up waiting for the others in a collective

  // Describes the failure of a rank, by the end of its log.
  static Cause of_rank(const message::RankEnded& news, std::string log);
  // Returns the cause of a timeout: the ranks that did not time out never came. `hosts` has the
  // host of each rank.
  Cause blamed_on(const std::set<int>& running, std::span<const std::string> hosts) const;

  // Whether this cause replaces one that was reported earlier.
  bool explains(const Cause& earlier) const;
};

}  // namespace xrun::node
