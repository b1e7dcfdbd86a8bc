#include "base/units.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>

namespace xrun {
namespace {

// Takes a number that is not negative off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) == 0) return {};
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number > 1e12) return {};
  text.remove_prefix(end - text.data());
  return number;
}

std::optional<double> take_number_after(char separator, std::string_view& text) {
  if (!text.starts_with(separator)) return {};
  text.remove_prefix(1);
  return take_number(text);
}

}  // namespace

std::optional<Seconds> parse_duration(std::string_view text) {
  const auto first = take_number(text);
  if (!first) return {};
  if (text.empty() || text == "s") return Seconds(*first);
  if (text == "m") return Seconds(*first * 60);
  if (text == "h") return Seconds(*first * 3600);
  if (text == "d") return Seconds(*first * 86400);
  const bool has_days = text.starts_with('-');
  const auto hours = has_days ? take_number_after('-', text) : first;
  const auto minutes = take_number_after(':', text);
  const auto seconds = take_number_after(':', text);
  if (!hours || !minutes || !seconds || !text.empty()) return {};
  return Seconds((has_days ? *first * 86400 : 0) + *hours * 3600 + *minutes * 60 + *seconds);
}

std::string format_duration(Seconds duration) {
  const auto whole = std::llround(duration.count());
  if (whole < 10) return fmt::format("{:.2g}s", std::round(duration.count() * 10) / 10);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d {:02}h", whole / 86400, whole / 3600 % 24);
}

std::optional<std::uint64_t> parse_memory(std::string_view text) {
  const auto number = take_number(text);
  if (!number || text.empty()) return {};
  const auto power = std::string_view("KMGT").find(static_cast<char>(std::toupper(text.front())));
  text.remove_prefix(1);
  const bool known_ending =
      text.empty() || text == "B" || text == "b" || text == "i" || text == "iB";
  if (power == std::string_view::npos || !known_ending) return {};
  const double bytes = std::ldexp(*number, 10 * static_cast<int>(power + 1));
  if (bytes > 1e18) return {};
  return static_cast<std::uint64_t>(bytes);
}

double wall_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return Seconds(std::chrono::round<std::chrono::milliseconds>(now)).count();
}

}  // namespace xrun
