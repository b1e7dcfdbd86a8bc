#include "node/first_cause.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/process.hpp"

namespace xrun::node {
namespace {

// A dying rank closes its sockets before it exits, so its peers can fail first. Gloo, c10d's
// store, NCCL and the trainer report that in these words.
bool blames_a_peer(std::string_view log) {
  constexpr auto signs = std::to_array<std::string_view>(
      {"Connection reset by peer", "Connection closed by peer", "Connection was likely closed",
       "Broken pipe", "ncclRemoteError", "remote process exited", "lost its peer"});
  return std::ranges::any_of(
      signs, [&](std::string_view sign) { return log.find(sign) != std::string_view::npos; });
}

}  // namespace

Cause Cause::of_rank(const message::RankEnded& news, std::string log) {
  const job::RankRecord& rank = news.record;
  const std::string who = fmt::format("rank {} on {}", rank.rank, rank.host);
  const std::string reason = news.error.empty()
                                 ? who + " " + ExitStatus{rank.exit_code, rank.signal}.text()
                                 : who + ": " + news.error;
  const bool terminated = rank.signal == SIGTERM || rank.exit_code == 128 + SIGTERM;
  const bool is_secondary = news.error.empty() && (terminated || blames_a_peer(log));
  return {is_secondary ? Kind::secondary : Kind::program,
          {reason, rank.rank, rank.host, rank.exit_code, rank.signal, std::move(log)}};
}

bool Cause::explains(const Cause& earlier) const {
  if (kind == Kind::fatal) return earlier.kind != Kind::fatal && earlier.kind != Kind::program;
  return earlier.kind == Kind::secondary && kind != Kind::secondary && kind != Kind::growth;
}

}  // namespace xrun::node
