#include <fmt/format.h>
#include <httplib.h>

#include <boost/beast/core/detail/base64.hpp>
#include <chrono>

#include "job/json.hpp"
#include "node/directory.hpp"
#include "node/rendezvous.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

using job::Json;
namespace base64 = boost::beast::detail::base64;

constexpr std::chrono::seconds key_lifetime{15};

std::string to_base64(const std::string& bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  text.resize(base64::encode(text.data(), bytes.data(), bytes.size()));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

// Speaks etcd's v3 API through its JSON gateway.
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

  EtcdRendezvous(const EtcdRendezvous&) = delete;
  EtcdRendezvous& operator=(const EtcdRendezvous&) = delete;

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

}  // namespace

std::unique_ptr<Rendezvous> etcd_rendezvous(const job::JobSpec& spec, int member) {
  const std::string& url = spec.meeting.rendezvous;
  const auto server = Endpoint::parse(url.substr(url.find("//") + 2));
  if (!server) throw UsageError(fmt::format("'{}' is not etcd://HOST:PORT", url));
  return std::make_unique<EtcdRendezvous>(spec, *server, member);
}

}  // namespace xrun::node
