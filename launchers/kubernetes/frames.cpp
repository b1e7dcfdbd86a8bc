#include "launchers/kubernetes/frames.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/text.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr std::size_t most_bytes_in_frame = 2048;

bool is_streamed(std::string_view file) {
  constexpr std::string_view head = "logs/rank";
  constexpr std::string_view tail = ".log";
  if (file == events_file || file == metrics_file) return true;
  return file.starts_with(head) && file.ends_with(tail) &&
         parse_index(file.substr(head.size(), file.size() - head.size() - tail.size()));
}

void append_escaped(std::string& text, std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n' || byte == '\\') {
      text += byte == '\n' ? "\\n" : "\\\\";
    } else if (byte >= ' ' && byte <= '~') {
      text += byte;
    } else {
      fmt::format_to(std::back_inserter(text), "\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
}

std::optional<std::string> unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t mark = 0; (mark = text.find('\\')) != std::string_view::npos;) {
    bytes += text.substr(0, mark);
    text.remove_prefix(mark + 1);
    unsigned char code = 0;
    if (text.starts_with('n') || text.starts_with('\\')) {
      bytes += text.front() == 'n' ? '\n' : '\\';
      text.remove_prefix(1);
    } else if (text.size() >= 3 && text.front() == 'x' &&
               std::from_chars(&text[1], &text[1] + 2, code, 16).ptr == &text[1] + 2) {
      bytes += static_cast<char>(code);
      text.remove_prefix(3);
    } else {
      return std::nullopt;
    }
  }
  return bytes.append(text);
}

}  // namespace

std::string encode_frames(std::string_view file, std::uint64_t offset, std::string_view bytes) {
  std::string text;
  do {
    std::string_view piece = bytes.substr(0, most_bytes_in_frame);
    piece = piece.substr(0, std::min(piece.find('\n'), piece.size()) + 1);
    fmt::format_to(std::back_inserter(text), "@{} {} ", file, offset);
    append_escaped(text, piece);
    text += '\n';
    offset += piece.size();
    bytes.remove_prefix(piece.size());
  } while (!bytes.empty());
  return text;
}

std::optional<Frame> decode_frame(std::string_view line) {
  const std::size_t first = line.find(' ');
  const std::size_t second = line.find(' ', first + 1);
  if (!line.starts_with('@') || second == std::string_view::npos) return std::nullopt;
  const std::string_view file = line.substr(1, first - 1);
  const auto offset = parse_index(line.substr(first + 1, second - first - 1));
  auto bytes = unescape(line.substr(second + 1));
  if (!is_streamed(file) || !offset || !bytes) return std::nullopt;
  return Frame{std::string(file), *offset, std::move(*bytes)};
}

}  // namespace xrun::launchers::kubernetes
