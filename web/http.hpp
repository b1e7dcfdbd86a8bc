#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "xrun/error.hpp"

namespace xrun::web {

// This is thrown for a run or a file that is not there, or that may not be served.
class NotFound : public Error {
 public:
  using Error::Error;
};

struct Request {
  std::string method;
  std::string host;  // the Host header
  std::string path;
  std::multimap<std::string, std::string> fields;  // of the query, decoded

  // A field that is missing is empty.
  std::string text(const std::string& name) const;
  std::vector<std::string> list(const std::string& name) const;

  template <typename Number>
  Number number(const std::string& name, Number otherwise) const {
    const std::string given = text(name);
    if (given.empty()) return otherwise;
    Number value = 0;
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
    if (error != std::errc() || end != given.data() + given.size())
      throw UsageError("'" + name + "' must be a " + (std::is_integral_v<Number> ? "whole " : "") +
                       "number in range, not '" + given + "'");
    return value;
  }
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

  // Starts to serve on threads of its own, and says whether it got the port. Port 0 stands for any.
  [[nodiscard]] bool listen(int port);
  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace xrun::web
