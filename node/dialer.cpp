#include "node/dialer.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "node/rendezvous.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

constexpr Seconds time_to_answer{5};

std::string read_token(const job::JobSpec& spec, const Path& spec_file) {
  std::string token = environment_variable("XRUN_TOKEN");
  for (const Path& file : {Path(spec.meeting.token_file), spec_file.parent_path() / "token"}) {
    if (token.empty()) token = read_file(file).value_or("");
  }
  token.erase(token.find_last_not_of('\n') + 1);
  if (token.empty()) {
    throw UsageError(
        fmt::format("the job's token is not at {}. Copy that file beside the spec, or set "
                    "XRUN_TOKEN to its text.",
                    spec.meeting.token_file));
  }
  return token;
}

}  // namespace

message::Hello introduce(const job::JobSpec& spec, const Path& spec_file, int member, int ranks) {
  if (!accepts_connections(spec)) return {member, ranks, host_name()};
  return {member, ranks, host_name(), read_token(spec, spec_file),
          digest(job::serialize(spec).append(job::xrun_version()))};
}

Dialer::Dialer(EventLoop& loop, std::string run_id, message::Hello hello,
               const std::vector<Endpoint>& places, Handlers handlers)
    : loop_(loop),
      run_id_(std::move(run_id)),
      hello_(std::move(hello)),
      places_(places.begin(), places.end()),
      handlers_(std::move(handlers)),
      timer_(loop.after(Seconds(0), [this] { try_next(); })) {}

void Dialer::try_next() {
  channel_.reset();
  connecting_ = timer_ = nullptr;
  if (places_.empty()) return Handlers(handlers_).on_failed({first_error_, true});
  place_ = places_.front();
  places_.pop_front();
  try {
    socket_ = start_connecting(place_);
  } catch (const Error& error) {
    if (first_error_.empty()) first_error_ = error.what();
    return try_next();
  }
  connecting_ = loop_.on_writable(socket_.get(), [this] { on_connected(); });
  timer_ = loop_.after(time_to_answer, [this] { fail_place("no answer"); });
}

void Dialer::on_connected() {
  connecting_.reset();
  if (const std::string error = connection_error(socket_); !error.empty()) return fail_place(error);
  channel_ = std::make_unique<Channel>(loop_, std::move(socket_));
  channel_->handle_with({[this](const message::Message& message) { handle(message); },
                         [this](const std::string& how) { fail_place("it " + how); }});
}

void Dialer::handle(const message::Message& message) {
  if (const auto* greeting = std::get_if<message::Greeting>(&message)) {
    if (greeting->run_id != run_id_) return fail_place("another job listens there");
    if (greeting->address.empty() || greeting->address == place_.host)
      return channel_->send(hello_);
    places_.push_front({greeting->address, place_.port});  // move over to launcher.network
    try_next();
  } else if (const auto* refusal = std::get_if<message::Refusal>(&message)) {
    Handlers(handlers_).on_failed(
        {fmt::format("{} turned this node away: {}", place_.text(), refusal->reason),
         refusal->try_again});
  } else if (std::holds_alternative<message::Welcome>(message)) {
    timer_.reset();
    channel_->keep_alive();
    Handlers(handlers_).on_joined(std::move(channel_));
  }
}

void Dialer::fail_place(const std::string& why) {
  if (first_error_.empty())
    first_error_ = fmt::format("cannot connect to {}: {}", place_.text(), why);
  try_next();
}

}  // namespace xrun::node
