#include "runner/driver/requests.hpp"

#include <fmt/format.h>

#include <set>
#include <sstream>

#include "base/files.hpp"
#include "base/units.hpp"

namespace xrun::runner {
namespace {

std::set<Path> request_files(const job::SweepDir& dir) {
  std::error_code none;
  std::set<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(dir.requests(), none)) {
    if (!entry.path().filename().string().starts_with('.')) files.insert(entry.path());
  }
  return files;
}

}  // namespace

bool has_requests(const job::SweepDir& dir) { return !request_files(dir).empty(); }

Path send_request(const job::SweepDir& dir, const Request& request) {
  Path file = dir.requests() / fmt::format("{:.3f}-{}", wall_time(), random_hex(6));
  std::filesystem::create_directory(dir.requests());
  write_atomically(file, fmt::format("{} {} {}\n", request.action, request.job, request.trials));
  return file;
}

void serve_requests(const job::SweepDir& dir, const std::function<void(const Request&)>& serve) {
  std::error_code ignored;
  for (const Path& file : request_files(dir)) {
    std::istringstream words(read_file(file).value_or(""));
    Request request;
    if (words >> request.action >> request.job >> request.trials) serve(request);
    std::filesystem::remove(file, ignored);
  }
}

}  // namespace xrun::runner
