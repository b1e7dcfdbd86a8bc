#include "web/site.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "web/page.hpp"

namespace xrun::web {
namespace {

constexpr const char* policy_header = "Content-Security-Policy";

// Any other name may be an outside site's, pointed at this machine by its DNS. The port is free,
// since ssh may forward from another.
bool names_loopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_index(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || lower_case(host) == "localhost";
}

Response refusal(int status, std::string reason) {
  return {.status = status, .body = std::move(reason)};
}

}  // namespace

Response Site::answer(const Request& request) {
  Response response;
  try {
    response = route(request);
  } catch (const NotFound& error) {
    response = refusal(404, error.what());
  } catch (const UsageError& error) {
    response = refusal(400, error.what());
  } catch (const std::exception& error) {
    response = refusal(500, error.what());
  }
  // The page has set a policy of its own, which stays.
  response.headers.insert({{policy_header, "default-src 'none'; frame-ancestors 'none'; sandbox"},
                           {"X-Content-Type-Options", "nosniff"},
                           {"Cross-Origin-Resource-Policy", "same-origin"},
                           {"Referrer-Policy", "no-referrer"},
                           {"Cache-Control", "no-store"}});
  return response;
}

Response Site::route(const Request& request) {
  if (!names_loopback(request.host))
    return refusal(403, "xrun ui answers only to the names localhost, 127.0.0.1 and [::1].");
  if (!is_same_secret(request.text("token"), token_))
    return refusal(401, "The token is missing or old. Open the whole URL that xrun ui printed.");
  if (request.method != "GET" && request.method != "HEAD")
    return {.status = 405, .body = "xrun ui only reads.", .headers = {{"Allow", "GET, HEAD"}}};
  visited_ = true;

  if (request.path == "/") {
    const WebPage page = built_page();
    return {.type = "text/html; charset=utf-8",
            .body = std::string(page.html),
            .headers = {{policy_header, std::string(page.policy)}}};
  }
  static const std::map<std::string, Response (Api::*)(const Request&)> answers{
      {"/api/overview", &Api::overview}, {"/api/keys", &Api::keys},
      {"/api/runs", &Api::runs},         {"/api/values", &Api::values},
      {"/api/findings", &Api::findings}, {"/api/details", &Api::details},
      {"/api/curves", &Api::curves},     {"/api/groups", &Api::groups},
      {"/api/pictures", &Api::pictures}, {"/api/folder", &Api::folder},
      {"/api/file", &Api::file},         {"/api/version", &Api::version},
      {"/api/text", &Api::text},         {"/api/command", &Api::command},
      {"/api/export", &Api::exported},
  };
  if (const auto answer = answers.find(request.path); answer != answers.end())
    return (api_.*answer->second)(request);
  throw NotFound(fmt::format("there is nothing at {}", request.path));
}

}  // namespace xrun::web
