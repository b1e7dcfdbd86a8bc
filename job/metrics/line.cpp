// The parser of metrics.jsonl. It builds no tree and copies no text, since the database takes in
// every line of every job.

#include <charconv>
#include <forward_list>

#include "job/json.hpp"
#include "job/metrics/logs.hpp"

namespace xrun::job {
namespace {

class LineParser {
 public:
  explicit LineParser(std::string_view line) : at_(line.begin()), end_(line.end()) {
    constexpr std::size_t usual_keys = 16;
    points_.reserve(usual_keys);
  }

  void pass_on(const OnPoint& on_point) {
    if (!take('{')) return;
    do {
      if (!member()) return;
    } while (take(','));
    if (!take('}') || peek() != '\0' || at_ != end_) return;
    for (MetricPoint& point : points_) {
      point.step = step_;
      point.restarts = restarts_;
      on_point(point);
    }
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

  bool member() {
    const auto key = string();
    if (!key || !take(':')) return false;
    if (peek() == '{' || peek() == '[') return skip_container();
    const bool is_step = *key == "step";
    if (std::int64_t step = 0; is_step && take_number(step)) {
      step_ = step;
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
      if (key == restarts_key) restarts_ = static_cast<int>(parse_step(*text).value_or(0));
      if (text == "NaN" || text == "Infinity" || text == "-Infinity")
        value = parse_metric_value(*text);
    } else if (const std::string_view text = word(); text == "true" || text == "false") {
      value = text == "true" ? 1 : 0;
    } else if (text != "null") {
      value = parse_metric_value(text);
      if (!value) return false;
      if (key == "step") step_ = parse_step(text);
    }
    if (value) keep(key, *value);
    return true;
  }

  void keep(std::string_view key, double value) {
    if (!is_reserved_metric(key)) points_.push_back({key, {}, value});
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
  std::optional<std::int64_t> step_;
  int restarts_ = 0;
  std::vector<MetricPoint> points_;
  std::forward_list<std::string> decoded_;  // the keys that are not plain ASCII
};

}  // namespace

void parse_metrics_line(std::string_view line, const OnPoint& on_point) {
  LineParser(line).pass_on(on_point);
}

}  // namespace xrun::job
