#include "node/messages.hpp"

#include <type_traits>

#include "job/json.hpp"
#include "xrun/error.hpp"

namespace xrun::node::message {

XRUN_JSON_FIELDS(Greeting, run_id, address)
XRUN_JSON_FIELDS(Hello, member, ranks, host, token, spec_digest)
XRUN_JSON_FIELDS(Refusal, reason, try_again)
XRUN_JSON_FIELDS(Prepare, rank, world_size)
XRUN_JSON_FIELDS(Prepared, master_port, error)
XRUN_JSON_FIELDS(Start, attempt, master_address, master_port)
XRUN_JSON_FIELDS(Running, process_group)
XRUN_JSON_FIELDS(Stop, how)
XRUN_JSON_FIELDS(RankEnded, record, error)
XRUN_JSON_FIELDS(Silence, ranks)
XRUN_JSON_FIELDS(Leaving, reason)
XRUN_JSON_FIELDS(Finish, outcome)

namespace {

using job::Json;

constexpr std::size_t longest_part = 1 << 20;

template <std::size_t Index = 0>
Message from_body(std::size_t kind, const Json& body, std::string_view payload) {
  if constexpr (Index == std::variant_size_v<Message>) {
    throw Error("a message of an unknown kind");
  } else {
    using Kind = std::variant_alternative_t<Index, Message>;
    if (kind != Index) return from_body<Index + 1>(kind, body, payload);
    if constexpr (std::is_same_v<Kind, Output>) {
      return Output{body.get<int>(), std::string(payload)};
    } else if constexpr (std::is_empty_v<Kind>) {
      return Kind();
    } else {
      return body.get<Kind>();
    }
  }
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

}  // namespace xrun::node::message
