#pragma once

#include <string>

#include "node/messages.hpp"

namespace xrun::node {

// Why an attempt is ending.
struct Cause {
  enum class Kind {
    secondary,    // a rank failed, but it seems to be because of another rank or a signal
    program,      // a rank failed, hung or ran out of time
    fatal,        // another attempt would fail alike
    node_lost,    // a supervisor died or went silent
    interrupted,  // a supervisor was told to stop
    growth,       // an elastic job has a new node to take in
  };

  Kind kind = Kind::program;
  job::Failure failure;

  // Describes the failure of a rank, with the last lines of its log.
  static Cause of_rank(const message::RankEnded& news, std::string log);
  // Whether this cause replaces one that was reported earlier.
  bool explains(const Cause& earlier) const;
};

}  // namespace xrun::node
