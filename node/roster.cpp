#include "node/roster.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include "base/files.hpp"
#include "base/network.hpp"
#include "base/text.hpp"

namespace xrun::node {
namespace {

constexpr Seconds time_to_say_hello{10};
constexpr std::size_t most_strangers = 256;

}  // namespace

Roster::Roster(EventLoop& loop, const job::JobSpec& spec, message::Hello own, Fd listener,
               Handlers handlers)
    : loop_(loop),
      spec_(spec),
      own_(std::move(own)),
      listener_(std::move(listener)),
      handlers_(std::move(handlers)) {
  if (!listener_) return;
  if (spec.resources.nodes > 1 && !spec.resources.network.empty()) {
    network_address_ = find_interface(spec.resources.network).address;
  }
  accepting_ = loop.on_readable(listener_.get(), [this] { accept(); });
}

void Roster::add_own(Fd socket) {
  admit(std::make_unique<Channel>(loop_, std::move(socket)), own_);
}

std::string Roster::own_address() const {
  if (!network_address_.empty()) return network_address_;
  for (const auto& [number, member] : members_) {
    std::string address = local_endpoint(member.channel->socket()).host;
    if (!address.empty() && !is_loopback(address)) return address;
  }
  return loopback;
}

void Roster::accept() {
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return;
  if (strangers_.size() >= most_strangers) strangers_.pop_front();
  const auto stranger = strangers_.emplace(strangers_.end());
  stranger->channel = std::make_unique<Channel>(loop_, std::move(socket));
  stranger->patience =
      loop_.after(time_to_say_hello, [this, stranger] { strangers_.erase(stranger); });
  stranger->channel->handle_with(
      {[this, stranger](const message::Message& message) { examine(stranger, message); },
       [this, stranger](const std::string& /*how*/) { strangers_.erase(stranger); }});
  stranger->channel->send(message::Greeting{spec_.id, network_address_});
}

void Roster::examine(std::list<Stranger>::iterator stranger, const message::Message& message) {
  std::unique_ptr<Channel> channel = std::move(stranger->channel);
  strangers_.erase(stranger);
  const auto* hello = std::get_if<message::Hello>(&message);
  if (hello == nullptr) return;
  if (const message::Refusal refusal = refusal_for(*hello); !refusal.reason.empty()) {
    channel->send(refusal);
    return;
  }
  channel->send(message::Welcome{});
  if (hello->ranks == 0) {
    handlers_.on_cancel();
  } else {
    channel->keep_alive();
    admit(std::move(channel), *hello);
  }
}

// The reason is empty if there is none.
message::Refusal Roster::refusal_for(const message::Hello& hello) const {
  if (!is_same_secret(hello.token, own_.token)) return {"its token is not the job's"};
  if (hello.spec_digest != own_.spec_digest)
    return {"it has another spec, or another xrun version"};
  if (hello.ranks == 0) return {};
  if (hello.ranks != own_.ranks) return {"'xrun node' and 'xrun worker' cannot be mixed in a job"};
  if (hello.member < 0 || hello.member >= spec_.resources.world_size() / own_.ranks) {
    return {fmt::format("the job has no place {}", hello.member)};
  }
  if (const auto taken = members_.find(hello.member); taken != members_.end()) {
    return {fmt::format("{} has already joined as number {}", taken->second.host, hello.member),
            true};
  }
  return {};
}

void Roster::admit(std::unique_ptr<Channel> channel, const message::Hello& hello) {
  const int number = hello.member;
  channel->handle_with(
      {[this, number](const message::Message& message) { handlers_.on_message(number, message); },
       [this, number, host = hello.host](const std::string& how) {
         remove(number);
         handlers_.on_lost(number, host, how);
       }});
  members_[number] = {std::move(channel), hello.host};
  handlers_.on_joined(number);
}

}  // namespace xrun::node
