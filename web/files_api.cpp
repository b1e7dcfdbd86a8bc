#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "web/answers.hpp"
#include "web/run_files.hpp"

namespace xrun::web {
namespace {

RunFiles files_of(const std::vector<results::Run>& found) {
  if (found.size() != 1) throw UsageError("the request must name one run");
  return RunFiles(found.front().dir);
}

// Only pictures that can hold no script get their own type.
std::string type_of_file(const Path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".jpg") return "image/jpeg";
  const bool is_picture =
      suffix == ".png" || suffix == ".jpeg" || suffix == ".gif" || suffix == ".webp";
  return is_picture ? "image/" + suffix.substr(1) : "application/octet-stream";
}

}  // namespace

Response Api::folder(const Request& request) {
  constexpr auto kinds = std::to_array({"folder", "file", "other"});
  const auto listing = files_of(named_runs(request)).list(request.text("path"), 2000);
  Json entries = Json::array();
  for (const auto& [name, kind, size] : listing.entries)
    entries.push_back({{"name", name}, {"kind", kinds.at(static_cast<int>(kind))}, {"size", size}});
  return json_response({{"entries", entries}, {"total", listing.total}});
}

Response Api::file(const Request& request) {
  const std::string path = request.text("path");
  auto [fd, size] = files_of(named_runs(request)).open(path);
  return {.type = type_of_file(path),
          .headers = {{"Content-Disposition", "attachment"}},
          .file = std::move(fd),
          .file_size = size};
}

Response Api::tail(const Request& request) {
  constexpr std::uint64_t most_bytes = 1 << 20;
  const std::string path = request.text("path");
  const auto limit = std::min(request.number("limit", most_bytes), most_bytes);
  const auto from = request.number<std::uint64_t>("from", 0);
  const auto [fd, size] = files_of(named_runs(request)).open(path);
  const std::uint64_t start = std::max(from <= size ? from : 0, size - std::min(size, limit));
  std::string bytes(size - start, '\0');
  const ssize_t count = ::pread(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(start));
  if (count < 0) throw_system_error("read " + path);
  bytes.resize(count);
  return {.type = "application/octet-stream",
          .body = std::move(bytes),
          .headers = {{"X-Offset", std::to_string(start)}}};
}

}  // namespace xrun::web
