#include "job/metrics.hpp"

#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "job/json.hpp"

namespace xrun::job {
namespace {

// Python writes NaN and the infinities bare, which is not JSON.
std::string quote_non_finite(std::string_view line) {
  std::string quoted;
  bool in_string = false;
  while (!line.empty()) {
    std::size_t length = in_string && line.front() == '\\' ? 2 : 1;
    if (line.front() == '"') in_string = !in_string;
    bool bare = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !line.starts_with(word)) continue;
      bare = true;
      length = word.size();
    }
    const std::string_view piece = line.substr(0, length);
    quoted += bare ? '"' + std::string(piece) + '"' : std::string(piece);
    line.remove_prefix(piece.size());
  }
  return quoted;
}

std::optional<double> metric_value(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value == "NaN") return NAN;
  if (value == "Infinity") return INFINITY;
  if (value == "-Infinity") return -INFINITY;
  return std::nullopt;
}

}  // namespace

void parse_metrics_line(std::string_view line, const OnPoint& on_point) {
  Json object = Json::parse(line, nullptr, false);
  if (object.is_discarded()) object = Json::parse(quote_non_finite(line), nullptr, false);
  if (!object.is_object()) return;
  std::optional<std::int64_t> step;
  if (const auto found = object.find("step"); found != object.end() && found->is_number()) {
    step = found->get<std::int64_t>();
  }
  for (const auto& [key, value] : object.items()) {
    if (key == "step" || key == "time") continue;
    if (const auto number = metric_value(value)) on_point({key, step, *number});
  }
}

MetricsReader::MetricsReader(JobDir dir, std::string_view cursor) : dir_(std::move(dir)) {
  std::from_chars(cursor.data(), cursor.data() + cursor.size(), offset_);
}

void MetricsReader::read(const OnPoint& on_point) {
  offset_ = read_lines(dir_.metrics(), offset_,
                       [&](std::string_view line) { parse_metrics_line(line, on_point); });
}

std::string MetricsReader::cursor() const { return std::to_string(offset_); }

}  // namespace xrun::job
