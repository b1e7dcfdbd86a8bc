#include "config/yaml_objects.hpp"

#include <fmt/format.h>
#include <yaml-cpp/binary.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/text.hpp"

namespace xrun::config {
namespace {

template <class Number>
std::optional<Value> number_in(const std::vector<unsigned char>& bytes) {
  Number number{};
  if (bytes.size() != sizeof number) return std::nullopt;
  std::memcpy(&number, bytes.data(), sizeof number);
  // A float32 is shown with the digits that Python prints for it.
  if constexpr (std::is_same_v<Number, float>) {
    return std::strtod(fmt::format("{}", number).c_str(), nullptr);
  } else {
    return number;
  }
}

std::optional<Value> numpy_scalar(const std::string& type, const std::string& base64) {
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(base64);
  if (type == "f8") return number_in<double>(bytes);
  if (type == "f4") return number_in<float>(bytes);
  if (type == "i8") return number_in<std::int64_t>(bytes);
  if (type == "i4") return number_in<std::int32_t>(bytes);
  if (type == "b1" && bytes.size() == 1) return bytes.front() != 0;
  return std::nullopt;
}

Value public_attributes(const std::string& type, const Value& attributes) {
  Value::Map kept;
  if (!type.ends_with("Namespace")) kept.emplace_back("_target_", type);
  std::ranges::copy_if(attributes.as_map(), std::back_inserter(kept),
                       [](const auto& entry) { return !entry.first.text().starts_with('_'); });
  return Value(std::move(kept));
}

// An OrderedDict is stored as a call with a list of pairs.
std::optional<Value> map_of_pairs(const Value* pairs) {
  if (pairs == nullptr || !pairs->is_list()) return std::nullopt;
  Value::Map entries;
  for (const Value& pair : pairs->as_list()) {
    if (!pair.is_list() || pair.as_list().size() != 2) return std::nullopt;
    entries.emplace_back(pair.as_list()[0].text(), pair.as_list()[1]);
  }
  return Value(std::move(entries));
}

// `call` is a list of arguments, or a map that has them under `args`, beside the object's state.
std::optional<Value> result_of_call(const std::string& callee, const Value& call) {
  if (const Value* items = call.child("dictitems")) return *items;
  if (const Value* items = call.child("listitems")) return *items;
  if (const Value* type = call.find("args.0"); type && callee == "numpy.dtype") return *type;
  if (const Value* keywords = call.find("state.2");
      keywords && keywords->is_map() && callee == "functools.partial")
    return public_attributes(call.at("state.0").text(), *keywords);
  if (!call.is_list()) return std::nullopt;
  const Value::List& arguments = call.as_list();
  if (callee == "collections.OrderedDict") return map_of_pairs(call.child("0"));
  if (callee.ends_with("multiarray.scalar") && arguments.size() == 2)
    return numpy_scalar(arguments[0].text(), arguments[1].text());
  std::vector<std::string> words;
  for (const Value& argument : arguments) words.push_back(argument.repr());
  return fmt::format("{}({})", callee, abbreviate(join(words, ", ")));
}

}  // namespace

bool is_tag_of_an_object(std::string_view tag) {
  return is_among(tag, "!!binary !!set") ||
         (tag.starts_with("!!python/") && !tag.starts_with("!!python/object/apply:pathlib."));
}

std::string without_binary_blocks(std::string_view yaml) {
  const auto is_base64 = [](char c) { return is_letter(c) || is_digit(c) || is_one_of(c, "+/="); };
  std::vector<std::string> lines = split(yaml, '\n');
  for (auto line = lines.begin(); line != lines.end();) {
    std::string& opening = *line++;
    if (!trim(opening).ends_with("!!binary |")) continue;
    const auto first = line;
    while (line != lines.end() && line->starts_with(' ') &&
           std::ranges::all_of(trim(*line), is_base64))
      ++line;
    opening.erase(opening.rfind('|'));
    opening += line - first == 1 ? trim(*first) : "<bytes>";
    std::fill(first, line, "");
  }
  return join(lines, "\n");
}

Value python_object(const std::string& tag, const Value& content) {
  const std::string name = tag.substr(tag.find(':') + 1);
  if (tag == "!!set") {
    const std::vector<std::string> members = content.keys();
    return Value(Value::List(members.begin(), members.end()));
  }
  if (tag.starts_with("!!python/name:") || tag.starts_with("!!python/module:")) return name;
  if (!tag.starts_with("!!python/object")) return content;
  if (tag.starts_with("!!python/object:") && content.is_map())
    return public_attributes(name, content);
  return result_of_call(name, content).value_or('<' + name + '>');
}

}  // namespace xrun::config
