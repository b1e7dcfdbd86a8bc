#include "web/files_api.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "web/answers.hpp"
#include "web/fields.hpp"
#include "web/run_files.hpp"

namespace xrun::web {
namespace {

RunFiles files_of(SharedDatabase& shared, const Request& request) {
  const std::vector<results::Run> found = shared.runs(list_field(request, "run"));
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

Response answer_folder(SharedDatabase& shared, const Request& request) {
  constexpr auto kinds = std::to_array({"folder", "file", "other"});
  const auto folder = files_of(shared, request).list(text_field(request, "path"), 2000);
  Json entries = Json::array();
  for (const auto& [name, kind, size] : folder.entries)
    entries.push_back({{"name", name}, {"kind", kinds.at(static_cast<int>(kind))}, {"size", size}});
  return json_response({{"entries", entries}, {"total", folder.total}});
}

Response answer_file(SharedDatabase& shared, const Request& request) {
  const std::string path = text_field(request, "path");
  auto [fd, size] = files_of(shared, request).open(path);
  return {.type = type_of_file(path),
          .headers = {{"Content-Disposition", "attachment"}},
          .file = std::move(fd),
          .file_size = size};
}

Response answer_tail(SharedDatabase& shared, const Request& request) {
  constexpr std::uint64_t most_bytes = 1 << 20;
  const std::string path = text_field(request, "path");
  const auto limit = std::min(number_field(request, "limit", most_bytes), most_bytes);
  const auto from = number_field<std::uint64_t>(request, "from", 0);
  const auto [fd, size] = files_of(shared, request).open(path);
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
