#include "web/http.hpp"

// A request may name a thousand runs.
#define CPPHTTPLIB_REQUEST_URI_MAX_LENGTH 65536
#define CPPHTTPLIB_MAX_LINE_LENGTH 66000
// This is enough for a few browsers. The default would start a thread for each of a login node's
// cores.
#define CPPHTTPLIB_THREAD_POOL_COUNT 16UL
#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>
#include <unistd.h>

#include <thread>

namespace xrun::web {
namespace {

void send_answer(Response answer, httplib::Response& response) {
  response.status = answer.status;
  for (const auto& [name, value] : answer.headers) response.set_header(name, value);
  if (!answer.file || answer.file_size == 0) {
    response.set_content(std::move(answer.body), answer.type);
    return;
  }
  const auto send_part = [file = std::make_shared<Fd>(std::move(answer.file))](
                             std::size_t offset, std::size_t left, httplib::DataSink& sink) {
    std::string part(std::min<std::size_t>(left, 1 << 18), '\0');
    const ssize_t size = ::pread(file->get(), part.data(), part.size(), static_cast<off_t>(offset));
    return size > 0 && sink.write(part.data(), size);
  };
  response.set_content_provider(answer.file_size, answer.type, send_part);
}

}  // namespace

std::string Request::text(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

std::vector<std::string> Request::list(const std::string& name) const {
  std::vector<std::string> values;
  for (auto [at, end] = fields.equal_range(name); at != end; ++at) values.push_back(at->second);
  return values;
}

struct HttpServer::State {
  httplib::Server server;
  std::thread thread;
  int port = 0;
};

HttpServer::HttpServer(Handler handler) : state_(std::make_unique<State>()) {
  httplib::Server& server = state_->server;
  server.set_tcp_nodelay(true);
  // An idle connection holds a thread, and delays the end.
  server.set_keep_alive_timeout(2);
  // The default is SO_REUSEPORT, with which two servers would take turns on one port.
  server.set_socket_options([](socket_t socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server.set_pre_routing_handler(
      [handler = std::move(handler)](const httplib::Request& request, httplib::Response& response) {
        Response answer = handler({request.method,
                                   request.get_header_value("Host"),
                                   request.path,
                                   {request.params.begin(), request.params.end()}});
        // With no status, httplib picks 206 where the request has a Range.
        if (answer.status == 200) answer.status = response.status;
        send_answer(std::move(answer), response);
        return httplib::Server::HandlerResponse::Handled;
      });
}

HttpServer::~HttpServer() {
  state_->server.stop();
  if (state_->thread.joinable()) state_->thread.join();
}

bool HttpServer::listen(int port) {
  constexpr const char* loopback = "127.0.0.1";
  httplib::Server& server = state_->server;
  if (port == 0) {
    port = server.bind_to_any_port(loopback);
  } else if (!server.bind_to_port(loopback, port)) {
    port = -1;
  }
  if (port < 0) {
    server.stop();  // lets it try again
    return false;
  }
  state_->port = port;
  state_->thread = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
  return true;
}

int HttpServer::port() const { return state_->port; }

}  // namespace xrun::web
