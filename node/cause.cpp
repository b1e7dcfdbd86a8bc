#include "node/cause.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "base/process.hpp"
#include "base/text.hpp"

namespace xrun::node {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(signs, std::bind_front(contains, text));
}

std::string_view end_of_log(std::string_view log, int lines) {
  std::size_t start = log.size();
  while (lines-- > 0 && start != std::string_view::npos && start > 0)
    start = log.rfind('\n', start - 1);
  return log.substr(start == std::string_view::npos ? 0 : start);
}

// A dying rank closes its sockets before it exits, so its peers can fail first. Gloo, c10d's store,
// NCCL and the trainer report that in these words.
bool blames_a_peer(std::string_view log) {
  return has_any(
      log, {"Connection reset by peer", "Connection closed by peer", "Connection was likely closed",
            "Broken pipe", "ncclRemoteError", "remote process exited", "lost its peer"});
}

// These are the words of PyTorch's watchdog for NCCL, of Gloo, and of the trainer.
bool tells_of_timeout(std::string_view log) {
  return has_any(log, {"collective operation timeout", "due to a collective timeout",
                       "] Timed out waiting", "lost its peer: no answer"});
}

// Names what the last words of a program mean, where they are known to mislead or to be long.
std::string_view diagnosis_of(std::string_view words) {
  if (has_any(words, {"CUDA out of memory", "CUDA error: out of memory", "HIP out of memory",
                      "CUBLAS_STATUS_ALLOC_FAILED", "RESOURCE_EXHAUSTED: Out of memory"}))
    return "out of GPU memory";
  if (has_any(words, {"std::bad_alloc", "MemoryError", "can't allocate memory"}))
    return "out of memory";
  if (has_any(words, {"invalid device ordinal", "Duplicate GPU detected"}))
    return "a rank's GPU is number XRUN_DEVICE, which is not LOCAL_RANK where ranks share GPUs";
  return "";
}

}  // namespace

Cause Cause::of_rank(const message::RankEnded& news, std::string log) {
  constexpr int last_words = 20;
  const job::RankRecord& rank = news.record;
  const std::string who = fmt::format("rank {} on {}", rank.rank, rank.host);
  const std::string& said = news.error.empty() ? news.exception : news.error;
  std::string reason =
      said.empty() ? who + " " + ExitStatus{rank.exit_code, rank.signal}.text() : who + ": " + said;
  // A program may have got over an error that it printed earlier, so its exception comes first.
  const std::string_view diagnosis =
      diagnosis_of(said.empty() ? end_of_log(log, last_words) : said);
  if (!diagnosis.empty()) reason += fmt::format(" ({})", diagnosis);
  const bool terminated = rank.signal == SIGTERM || rank.exit_code == 128 + SIGTERM;
  const bool is_timeout = news.error.empty() && diagnosis.empty() && tells_of_timeout(log);
  const bool is_secondary =
      is_timeout ||
      (news.error.empty() && (terminated || blames_a_peer(end_of_log(log, last_words))));
  return {is_secondary ? Kind::secondary : Kind::program,
          {reason, rank.rank, rank.host, rank.exit_code, rank.signal, std::move(log)},
          is_timeout};
}

Cause Cause::blamed_on(const std::set<int>& running, std::span<const std::string> hosts) const {
  constexpr std::size_t most_named = 8;
  const int first = *running.begin();
  std::string reason =
      fmt::format("rank {} on {} is stuck: rank {} timed out while it waited in a collective",
                  first, hosts[first], failure.rank.value_or(0));
  if (running.size() > 1) {
    reason += fmt::format(". {} ranks have not ended, and any may be the stuck one: {}",
                          running.size(), fmt::join(running | std::views::take(most_named), ", "));
  }
  return {Kind::program, {reason, first, hosts[first]}};
}

bool Cause::explains(const Cause& earlier) const {
  if (kind == Kind::fatal) return earlier.kind != Kind::fatal && earlier.kind != Kind::program;
  return earlier.kind == Kind::secondary && kind != Kind::secondary && kind != Kind::growth;
}

}  // namespace xrun::node
