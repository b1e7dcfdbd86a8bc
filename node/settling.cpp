#include "node/settling.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/secrets/hider.hpp"
#include "config/secrets/variables.hpp"
#include "job/secrets.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::node {
namespace {

using config::Value;

Value as_literal_text(const Value& tree) {
  return config::map_interpolations(
      tree, [](const Value& text) { return config::escape_interpolations(text.as_string()); });
}

class Settler {
 public:
  explicit Settler(const job::JobSpec& spec) : mask_(job::mask_for(spec)) {
    for (const auto& [name, has_default] : job::secret_variables(spec)) listed_.push_back(name);
  }

  // `stored` is the spec's value in the same place, if it has one.
  Value record(const Value& seen, const Value* stored) const {
    const Value* text = seen.is_map() ? seen.child("xrun.text") : nullptr;
    const bool is_workers = stored && stored->is_interpolation() &&
                            !config::parse_interpolation(stored->as_string(), {}).is_constant();
    if (is_workers) return *stored;
    if (text) {
      const Value* value = seen.child("xrun.value");
      if (value && !is_secret(*value, *seen.child("xrun.reads"))) return as_literal_text(*value);
      return value || !stored ? as_literal_text(*text) : *stored;
    }
    if (!seen.is_container()) return as_literal_text(seen);
    Value tree = seen;
    const auto below = [&](const std::string& key) {
      return stored ? stored->child(key) : nullptr;
    };
    if (tree.is_map()) {
      for (auto& [key, member] : tree.edit_map()) member = record(member, below(key.text()));
    } else {
      for (std::size_t i = 0; Value& item : tree.edit_list())
        item = record(item, below(std::to_string(i++)));
    }
    return tree;
  }

  bool may_store(const Value& pin) const {
    const std::string& value = pin.at("value").as_string();
    return !is_secret(value, pin.at("reads")) &&
           !config::is_secret_setting("", pin.at("key").text(), value);
  }

 private:
  bool is_secret(const Value& value, const Value& variables) const {
    const std::string text = value.text();
    return mask_.apply(text) != text ||
           std::ranges::any_of(variables.as_list(), [&](const Value& name) {
             return config::is_secret(name.as_string(), listed_);
           });
  }

  config::Mask mask_;
  std::vector<std::string> listed_;
};

}  // namespace

job::SettledConfig settle_config(const job::JobSpec& spec, const std::string& report) {
  const Value seen = config::parse_yaml(report, "the script's config");
  const Value stored = config::parse_yaml(spec.config, "the job's config");
  const Settler settler(spec);
  const Value config =
      config::SecretHider::for_display().hide_config(settler.record(seen.at("config"), &stored));
  Value::Map pins;
  for (const Value& pin : seen.at("pins").as_list()) {
    if (settler.may_store(pin)) pins.emplace_back(pin.at("call"), pin.at("value"));
  }
  return {config == stored ? "" : to_yaml(config), config::to_json(Value(std::move(pins)))};
}

SettlingPipe::SettlingPipe(EventLoop& loop, const RankFiles& files,
                           std::function<void(const std::string&)> take)
    : take_(std::move(take)) {
  if (::mkfifo(files.settling().c_str(), 0600) != 0)
    throw_system_error("make " + files.settling().string());
  pipe_ = open_file(files.settling(), O_RDWR | O_NONBLOCK);
  readable_ = loop.on_readable(pipe_.get(), [this] { read(); });
}

void SettlingPipe::read() {
  std::array<char, 65536> buffer;
  for (ssize_t got = 0; (got = ::read(pipe_.get(), buffer.data(), buffer.size())) > 0;)
    bytes_.append(buffer.data(), got);
  for (std::size_t end = 0; (end = bytes_.find('\0')) != std::string::npos;
       bytes_.erase(0, end + 1))
    take_(bytes_.substr(0, end));
}

}  // namespace xrun::node
