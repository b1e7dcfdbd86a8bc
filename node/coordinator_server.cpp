#include "node/coordinator_server.hpp"

#include <fmt/format.h>

#include "base/network.hpp"
#include "base/text.hpp"

namespace xrun::node {
namespace {

constexpr Seconds time_to_say_hello{10};
constexpr std::size_t most_pending = 256;

}  // namespace

CoordinatorServer::CoordinatorServer(EventLoop& loop, const job::JobSpec& spec, message::Hello own,
                                     Fd own_socket, Fd listener)
    : loop_(loop),
      spec_(spec),
      own_(std::move(own)),
      listener_(std::move(listener)),
      coordinator_(Clock::of(loop), *this, spec, own_) {
  admit(std::make_unique<Channel>(loop_, std::move(own_socket)), own_);
  if (!listener_) return;
  if (spec.resources.nodes > 1 && !spec.resources.network.empty()) {
    network_address_ = find_interface(spec.resources.network).address;
  }
  accepting_ = loop.on_readable(listener_.get(), [this] { accept(); });
}

void CoordinatorServer::send(int member, const message::Message& message) {
  channels_.at(member)->send(message);
}

std::string CoordinatorServer::own_address() const {
  if (!network_address_.empty()) return network_address_;
  for (const auto& [number, channel] : channels_) {
    std::string address = local_endpoint(channel->socket()).host;
    if (!address.empty() && !is_loopback(address)) return address;
  }
  return loopback;
}

void CoordinatorServer::accept() {
  Fd socket = accept_connection(listener_);
  if (!socket) return;
  if (pending_.size() >= most_pending) pending_.pop_front();
  const auto pending = pending_.emplace(pending_.end());
  pending->channel = std::make_unique<Channel>(loop_, std::move(socket));
  pending->timeout = loop_.after(time_to_say_hello, [this, pending] { pending_.erase(pending); });
  pending->channel->handle_with(
      {[this, pending](const message::Message& message) { on_first_message(pending, message); },
       [this, pending](const std::string& /*how*/) { pending_.erase(pending); }});
  pending->channel->send(message::Greeting{spec_.id, network_address_});
}

void CoordinatorServer::on_first_message(std::list<Pending>::iterator pending,
                                         const message::Message& message) {
  std::unique_ptr<Channel> channel = std::move(pending->channel);
  pending_.erase(pending);
  const auto* hello = std::get_if<message::Hello>(&message);
  if (hello == nullptr) return;
  if (const message::Refusal refusal = refusal_for(*hello); !refusal.reason.empty()) {
    channel->send(refusal);
    return;
  }
  channel->send(message::Welcome{});
  if (hello->ranks == 0) {
    coordinator_.on_cancel();
  } else {
    channel->keep_alive();
    admit(std::move(channel), *hello);
  }
}

// The refusal's reason is empty if the peer may join.
message::Refusal CoordinatorServer::refusal_for(const message::Hello& hello) const {
  if (!is_same_secret(hello.token, own_.token)) return {"its token is not the job's"};
  if (hello.spec_digest != own_.spec_digest)
    return {"it has another spec, or another xrun version"};
  if (hello.ranks == 0) return {};
  if (hello.ranks != own_.ranks) return {"'xrun node' and 'xrun worker' cannot be mixed in a job"};
  if (hello.member < 0 || hello.member >= spec_.resources.world_size() / own_.ranks) {
    return {fmt::format("the job has no place {}", hello.member)};
  }
  const std::map<int, std::string>& members = coordinator_.members();
  if (const auto taken = members.find(hello.member); taken != members.end()) {
    return {fmt::format("{} has already joined as number {}", taken->second, hello.member), true};
  }
  return {};
}

void CoordinatorServer::admit(std::unique_ptr<Channel> channel, const message::Hello& hello) {
  const int number = hello.member;
  channel->handle_with({std::bind_front(&Coordinator::on_message, &coordinator_, number),
                        std::bind_front(&Coordinator::on_lost, &coordinator_, number)});
  channels_[number] = std::move(channel);
  coordinator_.on_joined(number, hello.host);
}

}  // namespace xrun::node
