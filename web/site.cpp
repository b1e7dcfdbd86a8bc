#include "web/site.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "web/files_api.hpp"
#include "web/page.hpp"
#include "web/runs_api.hpp"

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
  const auto token = request.fields.find("token");
  if (token == request.fields.end() || !is_same_secret(token->second, token_))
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
  if (request.path == "/api/overview") return lists_.overview(request);
  if (request.path == "/api/keys") return lists_.keys(request);
  if (request.path == "/api/runs") return lists_.runs(request);
  if (request.path == "/api/values") return lists_.values(request);
  if (request.path == "/api/details") return answer_details(database_, request);
  if (request.path == "/api/curves") return answer_curves(database_, curves_, request);
  if (request.path == "/api/folder") return answer_folder(database_, request);
  if (request.path == "/api/file") return answer_file(database_, request);
  if (request.path == "/api/tail") return answer_tail(database_, request);
  throw NotFound(fmt::format("there is nothing at {}", request.path));
}

}  // namespace xrun::web
