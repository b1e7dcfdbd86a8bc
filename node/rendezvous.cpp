#include "node/rendezvous.hpp"

#include <fmt/format.h>
#include <httplib.h>

#include <chrono>
#include <cstring>

#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "job/json.hpp"
#include "node/worker.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

// Whether anybody connects to the job's leader: other nodes or, in a job that is started by hand,
// `xrun worker` and `xrun cancel`.
bool accepts_connections(const job::JobSpec& spec) {
  return spec.resources.nodes > 1 || spec.started_by_hand;
}

// Listens on the address that the job's other members can reach. On failure it returns no socket,
// and errno says why.
Fd listen_for_members(const job::JobSpec& spec, int port) {
  return listen_socket({spec.resources.nodes == 1 ? loopback : "", port});
}

// The ports lie below the range that Linux gives to outgoing connections.
std::vector<int> ports_of_run(const std::string& run_id) {
  std::vector<int> ports;
  for (const char salt : std::string_view("abcd")) {
    const auto hash = std::stoull(digest(salt + run_id), nullptr, 16);
    ports.push_back(static_cast<int>(20000 + hash % 12000));
  }
  return ports;
}

class FixedRendezvous : public Rendezvous {
 public:
  FixedRendezvous(const job::JobSpec& spec, const Endpoint& endpoint, int member)
      : spec_(spec),
        host_(endpoint.host),
        ports_(endpoint.port != 0 ? std::vector{endpoint.port} : ports_of_run(spec.id)),
        member_(member) {}

  Role ask() override { return member_ == 0 ? lead() : Role{.leader = find_leader()}; }

  std::vector<Endpoint> find_leader() override {
    std::vector<Endpoint> places;
    for (const std::string& address : resolve_host(host_)) {
      for (const int port : ports_) places.push_back({address, port});
    }
    return places;
  }

 private:
  Role lead() const {
    if (!accepts_connections(spec_)) return {.leads = true};
    for (const int port : ports_) {
      if (Fd listener = listen_for_members(spec_, port)) return {true, std::move(listener)};
    }
    throw UsageError(
        fmt::format("cannot listen on port {}: {}. Choose another in launcher.endpoint.",
                    ports_.back(), std::strerror(errno)));
  }

  const job::JobSpec& spec_;
  std::string host_;
  std::vector<int> ports_;
  int member_;
};

using job::Json;

constexpr std::chrono::seconds key_lifetime{15};

// The leader holds a key in etcd. Member 0 takes it first; later, any member that sees the job's
// directory may. This speaks etcd's v3 API through its JSON gateway.
class EtcdRendezvous : public Rendezvous {
 public:
  EtcdRendezvous(const job::JobSpec& spec, const Endpoint& server, int member)
      : spec_(spec),
        server_(server),
        client_(server.host, server.port),
        key_(to_base64("/xrun/" + spec.id + "/leader")),
        is_first_leader_(member == 0) {
    client_.set_connection_timeout(1);
    client_.set_read_timeout(2);
  }

  // Frees the key at once, so that the next leader need not wait for it to expire.
  ~EtcdRendezvous() override {
    if (lease_.empty()) return;
    client_.Post("/v3/lease/revoke", R"({"ID":")" + lease_ + R"("})", "application/json");
  }

  Role ask() override {
    if (const auto leader = read_key()) return {.leader = {*leader}};
    if (!may_lead()) throw Error("no node that sees the job's directory has taken the lead");
    return campaign();
  }

  std::vector<Endpoint> find_leader() override {
    if (const auto leader = read_key()) return {*leader};
    throw Error("no node leads it");
  }

  bool confirm_lead() override {
    try {
      const Json answer = call("lease/keepalive", {{"ID", lease_}});
      if (answer.contains("result") && answer["result"].contains("TTL")) confirmed_ = Clock::now();
    } catch (const Error&) {
      return Clock::now() - confirmed_ < key_lifetime;  // etcd may be back in time
    }
    return Clock::now() - confirmed_ < key_lifetime;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Endpoint> read_key() {
    const Json found = call("kv/range", {{"key", key_}});
    if (!found.contains("kvs")) return std::nullopt;
    return Endpoint::parse(from_base64(found["kvs"][0].value("value", "")));
  }

  // A node that comes after the job has run to its end must not start it again.
  bool may_lead() const {
    if (is_first_leader_) return true;
    if (!sees_directory(spec_)) return false;
    const auto outcome = job::read_history({spec_.dir}).outcome;
    return !outcome || outcome->interrupted;
  }

  Role campaign() {
    Fd listener = listen_for_members(spec_, 0);
    if (!listener) throw_system_error("listen for the other nodes");
    const Endpoint own{own_address(), local_endpoint(listener).port};
    const std::string lease = call("lease/grant", {{"TTL", key_lifetime.count()}}).value("ID", "");
    const Json is_free{{"key", key_}, {"target", "CREATE"}, {"createRevision", 0}};
    const Json put{
        {"requestPut", {{"key", key_}, {"value", to_base64(own.text())}, {"lease", lease}}}};
    const Json answer =
        call("kv/txn", {{"compare", Json::array({is_free})}, {"success", Json::array({put})}});
    if (!answer.value("succeeded", false)) throw Error("another node has just taken the lead");
    lease_ = lease;
    confirmed_ = Clock::now();
    return {true, std::move(listener)};
  }

  std::string own_address() const {
    if (!spec_.resources.network.empty()) return find_interface(spec_.resources.network).address;
    for (const std::string& address : resolve_host(server_.host)) {
      if (const auto interface = route_to(address)) return interface->address;
    }
    throw Error("there is no route to etcd at " + server_.text());
  }

  Json call(const std::string& method, const Json& request) {
    const httplib::Result result =
        client_.Post("/v3/" + method, request.dump(), "application/json");
    if (!result) {
      throw Error(
          fmt::format("etcd at {}: {}", server_.text(), httplib::to_string(result.error())));
    }
    Json answer = Json::parse(result->body, nullptr, false);
    if (result->status == 404) {
      throw UsageError(fmt::format(
          "etcd at {} has no JSON gateway at /v3. It needs version 3.4 or later, with "
          "--enable-grpc-gateway=true; a config file leaves that off unless it says so.",
          server_.text()));
    }
    if (result->status != 200 || !answer.is_object()) {
      throw Error(fmt::format("etcd at {} answered {}: {:.200}", server_.text(), result->status,
                              result->body));
    }
    return answer;
  }

  const job::JobSpec& spec_;
  Endpoint server_;
  httplib::ClientImpl client_;
  std::string key_;
  bool is_first_leader_;
  std::string lease_;  // empty unless this member leads
  Clock::time_point confirmed_;
};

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

std::unique_ptr<Rendezvous> make_rendezvous(const job::JobSpec& spec, const std::string& endpoint,
                                            int member) {
  if (const std::string& url = spec.meeting.rendezvous; accepts_connections(spec) && !url.empty()) {
    const auto server = Endpoint::parse(url.substr(url.find("//") + 2));
    if (!server) throw UsageError(fmt::format("'{}' is not etcd://HOST:PORT", url));
    return std::make_unique<EtcdRendezvous>(spec, *server, member);
  }
  auto parsed = Endpoint::parse(endpoint);
  if (spec.resources.nodes == 1) parsed = Endpoint{loopback, parsed ? parsed->port : 0};
  if (!parsed) {
    throw UsageError(
        fmt::format("a job of {} nodes needs the address of node 0, and '{}' is none. Give "
                    "--endpoint HOST[:PORT].",
                    spec.resources.nodes, endpoint));
  }
  return std::make_unique<FixedRendezvous>(spec, *parsed, member);
}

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
    Handlers(handlers_).on_joined(std::move(channel_));
  }
}

void Dialer::fail_place(const std::string& why) {
  if (first_error_.empty())
    first_error_ = fmt::format("cannot connect to {}: {}", place_.text(), why);
  try_next();
}

}  // namespace xrun::node
