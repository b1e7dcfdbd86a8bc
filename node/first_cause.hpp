#pragma once

#include <optional>
#include <string>

#include "node/messages.hpp"
#include "xrun/job/events.hpp"

namespace xrun::node {

// Why an attempt is ending.
struct Cause {
  enum class Kind {
    echo,         // a rank failed, but it seems to be because of another rank or a signal
    program,      // a rank failed, hung or ran out of time
    fatal,        // another attempt would fail alike
    node_lost,    // a supervisor died or went silent
    interrupted,  // a supervisor was told to stop
    growth,       // an elastic job has a new node to take in
  };

  Kind kind = Kind::program;
  job::Failure failure;

  // The failure of a rank, with the last lines of its log.
  static Cause of_rank(const message::RankEnded& news, std::string log);
  // Whether this, though it came later, is what really happened.
  bool explains(const Cause& earlier) const;
};

}  // namespace xrun::node
