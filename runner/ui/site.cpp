#include "runner/ui/site.hpp"

#include <fmt/format.h>

#include <array>

#include "config/text.hpp"
#include "runner/ui/page.hpp"
#include "runner/ui/run_files.hpp"

namespace xrun::runner::ui {
namespace {

constexpr const char* policy_header = "Content-Security-Policy";

// Any other name may be an outside site's, pointed at this machine by its DNS. The port is free,
// since ssh may forward from another.
bool names_loopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && config::parse_index(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || config::lower_case(host) == "localhost";
}

// Its time does not tell how much of a guess was right.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  if (guess.size() != secret.size()) return false;
  int difference = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) difference |= guess[i] ^ secret[i];
  return difference == 0;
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
  using Route = std::pair<std::string_view, Response (Api::*)(const Request&)>;
  static constexpr auto routes = std::to_array<Route>({
      {"/api/overview", &Api::overview},
      {"/api/keys", &Api::keys},
      {"/api/runs", &Api::runs},
      {"/api/values", &Api::values},
      {"/api/details", &Api::details},
      {"/api/curves", &Api::curves},
      {"/api/folder", &Api::folder},
      {"/api/file", &Api::file},
      {"/api/tail", &Api::tail},
  });
  for (const auto& [path, method] : routes) {
    if (path == request.path) return (api_.*method)(request);
  }
  throw NotFound(fmt::format("there is nothing at {}", request.path));
}

}  // namespace xrun::runner::ui
