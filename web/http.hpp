#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun::web {

// A run or a file that is not there, or that may not be served.
class NotFound : public Error {
 public:
  using Error::Error;
};

struct Request {
  std::string method;
  std::string host;  // the Host header
  std::string path;
  std::multimap<std::string, std::string> fields;  // of the query, decoded
};

struct Response {
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
  // If it is open, its first `file_size` bytes are sent in place of `body`, a part at a time.
  Fd file;
  std::uint64_t file_size = 0;
};

// An HTTP server on 127.0.0.1. This is a thin cover on cpp-httplib, whose header is slow to
// compile.
class HttpServer {
 public:
  // It is called on several threads at once, and must not throw. It never sees a request's body.
  using Handler = std::function<Response(const Request&)>;

  explicit HttpServer(Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Waits for the requests that are being answered.
  ~HttpServer();

  // Starts to serve, on threads of its own; port 0 stands for any. False if the port cannot be had.
  [[nodiscard]] bool listen(int port);
  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace xrun::web
