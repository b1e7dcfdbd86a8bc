#include "node/messages.hpp"

#include <sys/socket.h>

#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cerrno>
#include <condition_variable>
#include <type_traits>

#include "base/units.hpp"
#include "job/json.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace message {

XRUN_JSON_FIELDS(Greeting, run_id, address)
XRUN_JSON_FIELDS(Hello, member, ranks, host, token, spec_digest)
XRUN_JSON_FIELDS(Refusal, reason, try_again)
XRUN_JSON_FIELDS(Prepare, rank, world_size)
XRUN_JSON_FIELDS(Prepared, master_port, error, sees_directory)
XRUN_JSON_FIELDS(Start, attempt, master_address, master_port, is_directory_shared, pins)
XRUN_JSON_FIELDS(Settled, config)
XRUN_JSON_FIELDS(Running, process_group)
XRUN_JSON_FIELDS(Stop, how)
XRUN_JSON_FIELDS(RankEnded, record, error, exception, wants_other_shape, cpu_seconds, peak_memory)
XRUN_JSON_FIELDS(Usage, cpu_seconds, cores, memory, gpu_percents, gpu_memory)
XRUN_JSON_FIELDS(Silence, ranks)
XRUN_JSON_FIELDS(Leaving, reason)
XRUN_JSON_FIELDS(Finish, outcome)

namespace {

using job::Json;

constexpr std::size_t longest_part = 8 << 20;

Message from_body(std::size_t kind, const Json& body, std::string_view payload) {
  constexpr std::size_t kinds = std::variant_size_v<Message>;
  if (kind >= kinds) throw Error("a message of an unknown kind");
  return boost::mp11::mp_with_index<kinds>(kind, [&](auto index) -> Message {
    using Kind = std::variant_alternative_t<index, Message>;
    if constexpr (std::is_same_v<Kind, Output>) {
      return Output{body.get<int>(), std::string(payload)};
    } else if constexpr (std::is_empty_v<Kind>) {
      return Kind();
    } else {
      return body.get<Kind>();
    }
  });
}

}  // namespace

std::string encode(const Message& message) {
  Json body;
  std::string_view payload;
  std::visit(Cases{[&](const Output& output) {
                     body = output.rank;
                     payload = output.bytes;
                   },
                   [&]<typename Kind>(const Kind& fields) {
                     if constexpr (!std::is_empty_v<Kind>) body = fields;
                   }},
             message);
  return job::to_line(Json::array({message.index(), body, payload.size()})).append(payload);
}

std::optional<Message> decode(std::string_view& bytes) {
  const std::size_t newline = bytes.find('\n');
  if (newline == std::string_view::npos) {
    if (bytes.size() > longest_part) throw Error("a message that is too long");
    return std::nullopt;
  }
  try {
    const Json head = Json::parse(bytes.substr(0, newline));
    const auto size = head.at(2).get<std::size_t>();
    if (size > longest_part) throw Error("a message that is too long");
    if (bytes.size() < newline + 1 + size) return std::nullopt;
    Message message = from_body(head.at(0), head.at(1), bytes.substr(newline + 1, size));
    bytes.remove_prefix(newline + 1 + size);
    return message;
  } catch (const Json::exception&) {
    throw Error("bytes that are no message");
  }
}

}  // namespace message

Channel::Channel(EventLoop& loop, Fd socket)
    : loop_(loop),
      socket_(std::move(socket)),
      readable_(loop.on_readable(socket_.get(), [this] { receive(); })) {}

void Channel::handle_with(Handlers handlers) {
  handlers_ = std::make_shared<Handlers>(std::move(handlers));
}

void Channel::send(const message::Message& message) {
  if (!readable_) return;
  push(message::encode(message));
  if (!writable_) flush();
}

void Channel::keep_alive(Seconds limit) {
  constexpr int turns_until_lost = 5;
  if (limit == Seconds(0)) return;
  const Seconds turn = limit / turns_until_lost;
  // The loop may wait for a file server for minutes, and the peer must not take that for a death.
  pinger_ = std::jthread([this, turn](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, turn, [&] { return stop.stop_requested(); }))
      push(has_backlog() ? "" : message::encode(message::Ping{}));
  });
  // Silence is counted in turns of this side's loop, so a pause of this process loses no peer.
  silence_ = loop_.every(turn, [this, limit] {
    if (++silent_turns_ > turns_until_lost) close("went silent for " + format_duration(limit));
  });
}

bool Channel::has_backlog() const {
  const std::scoped_lock lock(outgoing_mutex_);
  return !outgoing_.empty();
}

void Channel::receive() {
  std::array<char, 1 << 17> buffer;
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got <= 0) return close("closed its connection");
  silent_turns_ = 0;

  // The loop works on local copies, because a handler may destroy the channel.
  const std::string bytes = std::move(incoming_.append(buffer.data(), got));
  const std::weak_ptr alive = alive_;
  std::string_view rest = bytes;
  while (!alive.expired()) {
    std::optional<message::Message> next;
    try {
      next = message::decode(rest);
    } catch (const Error& error) {
      return close(std::string("sent ") + error.what());
    }
    if (!next) {
      incoming_ = rest;
      return;
    }
    if (!std::holds_alternative<message::Ping>(*next))
      std::shared_ptr(handlers_)->on_message(*next);
  }
}

void Channel::push(std::string_view bytes) {
  const std::scoped_lock lock(outgoing_mutex_);
  if (outgoing_.append(bytes).empty()) return;
  const ssize_t sent =
      ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  // After an error receive() finds the connection closed, once it has read what was still sent.
  if (sent >= 0 || (errno != EAGAIN && errno != EINTR))
    outgoing_.erase(0, sent < 0 ? outgoing_.size() : sent);
}

void Channel::flush() {
  push("");
  if (!has_backlog()) {
    writable_.reset();
    if (on_drained_) std::exchange(on_drained_, nullptr)();
  } else if (!writable_) {
    writable_ = loop_.on_writable(socket_.get(), [this] { flush(); });
  }
}

void Channel::close(const std::string& how) {
  readable_ = writable_ = silence_ = nullptr;
  pinger_ = {};
  outgoing_.clear();
  std::shared_ptr(handlers_)->on_closed(how);
}

}  // namespace xrun::node
