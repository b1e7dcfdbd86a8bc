// Reads and writes metrics.jsonl. The parser builds no tree and copies no text, since the database
// takes in every line of every job.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <forward_list>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/json.hpp"
#include "job/metrics/logs.hpp"
#include "xrun/config/json.hpp"

namespace xrun::job {
namespace {

// In a copy of all a job's metrics as lines, these fields have the rest of a MetricPoint as text.
constexpr std::string_view restarts_key = "xrun_restarts";
constexpr std::string_view writer_key = "xrun_writer";
constexpr std::string_view time_key = "xrun_time";
// These are in the order of MetricPoint::Kind.
constexpr auto news_keys =
    std::to_array<std::string_view>({"", "xrun_purge", "xrun_forget", "xrun_notice"});

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

class LineParser {
 public:
  explicit LineParser(std::string_view line) : at_(line.begin()), end_(line.end()) {
    constexpr std::size_t usual_keys = 16;
    points_.reserve(usual_keys);
  }

  bool pass_on(const OnPoint& on_point) {
    if (!object() || peek() != '\0' || at_ != end_) return false;
    if (shared_.kind != MetricPoint::Kind::value) on_point(shared_);
    for (const auto& [key, value] : points_) {
      shared_.key = key;
      shared_.value = value;
      on_point(shared_);
    }
    return true;
  }

 private:
  static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
  static bool ends_a_word(char c) { return c == ',' || c == '}' || is_blank(c); }

  char peek() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  // The keys of an object within the line are `outer`, a slash and their own.
  bool object(std::string_view outer = {}) {
    constexpr std::size_t longest_outer = 256;
    if (outer.size() > longest_outer || !take('{')) return false;
    if (take('}')) return true;
    do {
      if (!member(outer)) return false;
    } while (take(','));
    return take('}');
  }

  bool member(std::string_view outer) {
    auto key = string();
    if (!key || !take(':')) return false;
    if (!outer.empty()) key = decoded_.emplace_front(fmt::format("{}/{}", outer, *key));
    if (peek() == '{') return !key->empty() && object(*key);
    if (peek() == '[') return skip_container();
    const bool is_step = is_step_key(*key);
    if (std::int64_t step = 0; is_step && take_number(step)) {
      shared_.step = step;
      return true;
    }
    double value = 0;
    if (is_step || !take_number(value)) return take_unusual_value(*key);
    keep(*key, value);
    return true;
  }

  // This is the fast path for nearly all values. It finds the number's end while it converts.
  template <class Number>
  bool take_number(Number& number) {
    const auto [end, error] = std::from_chars(at_, end_, number);
    if (error != std::errc() || end == end_ || !ends_a_word(*end)) return false;
    at_ = end;
    return true;
  }

  bool take_unusual_value(std::string_view key) {
    std::optional<double> value;
    if (peek() == '"') {
      const auto text = string();
      if (!text) return false;
      take_text(key, *text);
      if (!key.starts_with("xrun_") && !is_step_key(key)) value = parse_metric_value(*text);
    } else if (const std::string_view text = word(); text == "true" || text == "false") {
      value = text == "true" ? 1 : 0;
    } else if (text != "null") {
      value = parse_metric_value(text);
      if (!value) return false;
      if (is_step_key(key)) shared_.step = parse_step(text);
    }
    if (value) keep(key, *value);
    return true;
  }

  void take_text(std::string_view key, std::string_view text) {
    if (is_step_key(key)) shared_.step = parse_step(text);
    if (key == restarts_key) shared_.restarts = static_cast<int>(parse_step(text).value_or(0));
    if (key == writer_key) shared_.writer = text;
    const auto* const news = std::ranges::find(news_keys.begin() + 1, news_keys.end(), key);
    if (news == news_keys.end()) return;
    shared_.kind = static_cast<MetricPoint::Kind>(news - news_keys.begin());
    shared_.key = text;
  }

  void keep(std::string_view key, double value) {
    // A line that names its writer is xrun's own, where `time` is no timestamp.
    if (key == (shared_.writer.empty() ? "time" : time_key)) {
      shared_.time = value;
    } else if (!is_step_key(key)) {
      points_.emplace_back(key, value);
    }
  }

  std::string_view word() {
    const char* const start = at_;
    while (at_ != end_ && !ends_a_word(*at_)) ++at_;
    return {start, at_};
  }

  std::optional<std::string_view> string() {
    if (!take('"')) return std::nullopt;
    const char* const start = at_;
    bool is_plain = true;
    for (; at_ != end_ && *at_ != '"'; ++at_) {
      if (*at_ == '\\' && at_ + 1 != end_) {
        is_plain = false;
        ++at_;
      } else if (static_cast<signed char>(*at_) < ' ') {
        is_plain = false;
      }
    }
    if (at_ == end_) return std::nullopt;
    ++at_;
    if (is_plain) return std::string_view(start, at_ - 1);
    const Json decoded = Json::parse(start - 1, at_, nullptr, false);
    if (!decoded.is_string()) return std::nullopt;
    return decoded_.emplace_front(decoded.get<std::string>());
  }

  bool skip_container() {
    std::size_t depth = 0;
    for (char next = 0; (next = peek()) != '\0';) {
      if (next == '"') {
        if (!string()) return false;
        continue;
      }
      ++at_;
      if (next == '{' || next == '[') ++depth;
      if ((next == '}' || next == ']') && --depth == 0) return true;
    }
    return false;
  }

  const char* at_;
  const char* end_;
  MetricPoint shared_;  // what holds for all points of the line
  std::vector<std::pair<std::string_view, double>> points_;
  std::forward_list<std::string> decoded_;  // the keys that are nested, or not plain ASCII
};

}  // namespace

std::optional<double> parse_metric_value(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (text.empty() || end != text.end()) return std::nullopt;
  return error == std::errc() ? value : std::strtod(std::string(text).c_str(), nullptr);
}

std::optional<std::int64_t> parse_step(std::string_view text) {
  std::int64_t step = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), step);
  if (error == std::errc() && end == text.end()) return step;
  const double real = parse_metric_value(text).value_or(NAN);
  return std::abs(real) < 0x1p63 ? std::optional(static_cast<std::int64_t>(real)) : std::nullopt;
}

bool parse_metrics_line(std::string_view line, const OnPoint& on_point) {
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return LineParser(line).pass_on(on_point);
}

void read_log_lines(const LogPart& part, LogPosition& position,
                    const std::function<void(std::string_view, std::uint64_t)>& on_line) {
  std::uint64_t offset = position.offset;
  const auto take = [&](std::string_view line) {
    on_line(line, std::exchange(offset, offset + line.size() + 1));
  };
  position.offset = read_lines(part.file, position.offset, take, part.end);
  if (!part.is_final || position.offset >= part.end) return;
  take(read_file(part.file, position.offset, part.end - position.offset).value_or(""));
  position.offset = part.end;
  position.took_open_line = true;
}

void read_lines_log(const LogPart& part, LogPosition& position, const OnPoint& on_point) {
  read_log_lines(part, position, [&](std::string_view line, std::uint64_t /*offset*/) {
    if (parse_metrics_line(line, on_point)) return;
    // Some editors end lines with a carriage return alone.
    for (const std::string& piece : split(line, '\r')) {
      if (!trim(piece).empty() && piece != byte_order_mark && !parse_metrics_line(piece, on_point))
        ++position.unread;
    }
  });
}

void MetricsLineWriter::add(const MetricPoint& point) {
  std::string start = fmt::format(R"({{"{}": {})", writer_key, json_string(point.writer));
  if (point.restarts > 0) start += fmt::format(R"(, "{}": "{}")", restarts_key, point.restarts);
  if (point.step) start += fmt::format(R"(, "step": {})", *point.step);
  if (std::isfinite(point.time)) start += fmt::format(R"(, "{}": {:.3f})", time_key, point.time);
  const bool is_value = point.kind == MetricPoint::Kind::value;
  if (!is_value || start != start_ || keys_.contains(point.key)) {
    lines() += start;
    start_ = std::move(start);
  }
  if (is_value) {
    keys_.emplace(point.key, true);
    lines_ += fmt::format(", {}: {}", json_string(point.key), config::to_json(point.value));
  } else {
    const std::string_view news = news_keys.at(static_cast<std::size_t>(point.kind));
    lines_ += fmt::format(R"(, "{}": {})", news, json_string(point.key));
    lines();
  }
}

std::string& MetricsLineWriter::lines() {
  if (!std::exchange(start_, "").empty()) lines_ += "}\n";
  keys_.clear();
  return lines_;
}

}  // namespace xrun::job
