#include "config/secrets/hider.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/secrets/mask.hpp"
#include "config/secrets/variables.hpp"
#include "config/settings.hpp"
#include "xrun/config/resolve.hpp"

namespace xrun::config {
namespace {

// Stands for an interpolation while a text is searched.
constexpr char unknown_part = '\x1f';

std::string outline_of(const std::vector<Expression>& parts) {
  std::string outline;
  for (const Expression& part : parts)
    outline += part.is_constant() ? part.value.as_string() : std::string(1, unknown_part);
  return outline;
}

// Returns the variable that an expression reads, if it does nothing else.
std::optional<std::string> variable_in(const Expression& source) {
  const std::vector<Expression>& parts = source.parts;
  if (source.kind != Expression::Kind::call || parts.size() < 2 || parts[0].value != "oc.env" ||
      !parts[1].value.is_string())
    return {};
  return parts[1].value.as_string();
}

// Returns what a text is likely to resolve to, as far as that is known here.
std::string likely_value(const std::vector<Expression>& parts) {
  const auto variable = parts.size() == 1 ? variable_in(parts[0]) : std::nullopt;
  if (!variable) return outline_of(parts);
  const std::string otherwise = parts[0].parts.size() > 2 && parts[0].parts[2].value.is_string()
                                    ? parts[0].parts[2].value.as_string()
                                    : "";
  return environment_variable(variable->c_str(), otherwise + unknown_part);
}

std::string variable_for(std::string_view name) {
  std::string variable(hidden_prefix);
  for (const char c : name) {
    const bool is_small = c >= 'a' && c <= 'z';
    if (is_letter(c) || is_digit(c)) {
      variable += is_small ? static_cast<char>(c - 'a' + 'A') : c;
    } else if (variable.back() != '_') {
      variable += '_';
    }
  }
  return variable;
}

}  // namespace

SecretHider SecretHider::for_display() {
  SecretHider hider;
  hider.is_for_display_ = true;
  return hider;
}

void SecretHider::restore(const Values& values) {
  for (const auto& [variable, value] : values) {
    values_[variable] = value;
    ::setenv(variable.c_str(), value.c_str(), 1);
  }
}

Expression SecretHider::stand_in(const std::string& name, const std::string& value) {
  if (is_for_display_) return Expression::constant(mask_text);
  const std::string variable =
      variable_for(name + "_" + digest(salt_ + digest(value + salt_)).substr(8));
  if (!values_.contains(variable)) restore({{variable, value}});
  return Expression::call("oc.env", {Expression::constant(variable)});
}

// `source` is an interpolation whose result is a secret.
Expression SecretHider::hide_source(Expression source, const std::string& name) {
  if (const auto variable = variable_in(source)) {
    if (!is_secret(*variable)) referred_variables_.insert(*variable);
    if (source.parts.size() < 3) return source;
    Expression& otherwise = source.parts[2];
    if (!otherwise.is_constant()) {
      otherwise = hide_source(otherwise, name);
    } else if (otherwise.value.is_string() &&
               is_secret_setting("", "secret", otherwise.value.text())) {
      otherwise = stand_in(name, otherwise.value.as_string());
    }
  } else if (source.kind == Expression::Kind::reference && source.parts.size() == 1 &&
             source.parts[0].value.is_string()) {
    referred_keys_.insert(source.parts[0].value.as_string());
  }
  return source;
}

// The spans are those of the parts' outline.
Expression SecretHider::hide_spans(const std::vector<Expression>& parts,
                                   const std::vector<SecretSpan>& spans) {
  Expression text{Expression::Kind::text};
  auto span = spans.begin();
  std::size_t at = 0;
  for (const Expression& part : parts) {
    const std::string outline = outline_of({part});
    for (std::size_t done = 0; done < outline.size();) {
      if (span != spans.end() && at == span->start + span->size) ++span;
      const bool is_inside = span != spans.end() && at >= span->start;
      std::size_t size = outline.size() - done;
      if (span != spans.end())
        size = std::min(size, span->start + (is_inside ? span->size : 0) - at);
      if (!part.is_constant()) {
        text.append(is_inside ? hide_source(part, span->name) : part);
      } else {
        const std::string piece = outline.substr(done, size);
        text.append(is_inside ? stand_in(span->name, piece) : Expression::constant(piece));
      }
      done += size;
      at += size;
    }
  }
  return text.parts.size() == 1 ? text.parts.front() : text;
}

std::optional<Value> SecretHider::hide_text(const Value& text, Site site, bool is_secret) {
  const std::string& written = text.as_string();
  if (written.empty() || text.is_missing()) return {};
  is_secret |= std::ranges::count(listed_, site.key) > 0;
  if (!is_secret && !is_secret_setting(site.parent, site.key, "0123456789abcdef") &&
      !contains(written, "${oc.env:") && find_secrets(replace_all(written, "${", "?{")).empty())
    return {};

  Expression whole{Expression::Kind::text};
  whole.append(text.is_interpolation() ? parse_interpolation(written, text.place())
                                       : Expression::constant(written));
  // The default of a variable may be a secret too.
  bool has_changed = false;
  for (Expression& part : whole.parts) {
    const auto variable = variable_in(part);
    if (!variable || part.parts.size() < 3 || !part.parts[2].value.is_string()) continue;
    const std::string otherwise = part.parts[2].value.as_string();
    std::vector<SecretSpan> spans = find_secrets(otherwise);
    if (is_secret_variable(*variable, otherwise) && is_secret_setting("", "secret", otherwise))
      spans = {{0, otherwise.size(), *variable + "_default"}};
    if (!spans.empty()) part.parts[2] = hide_spans({part.parts[2]}, spans);
    has_changed |= !spans.empty();
  }
  const std::string outline = outline_of(whole.parts);
  std::vector<SecretSpan> spans = find_secrets(outline);
  if (is_secret || is_secret_setting(site.parent, site.key, likely_value(whole.parts)))
    spans = {{0, outline.size(), join_path(site.parent, site.key, '.')}};
  if (spans.empty() && !has_changed) return {};
  const Value hidden = frozen_value(hide_spans(whole.parts, spans)).with_place(text.place());
  return hidden == text ? std::nullopt : std::optional(hidden);
}

std::optional<Value> SecretHider::hide_map(const Value& map, Site site) {
  std::optional<Value> changed;
  for (std::size_t i = 0; const auto& [key, value] : map.as_map()) {
    Site below{site.key, key.is_string() ? std::string_view(key.as_string()) : ""};
    // Kubernetes and others list variables as pairs of a name and a value.
    if (const Value* name = below.key == "value" ? map.child("name") : nullptr;
        name && name->is_string())
      below.key = name->as_string();
    if (const auto hidden = hide_tree(value, below)) {
      if (!changed) changed = map;
      changed->edit_map()[i].second = *hidden;
    }
    ++i;
  }
  return changed;
}

std::optional<Value> SecretHider::hide_tree(const Value& tree, Site site) {
  if (tree.is_string()) return hide_text(tree, site);
  if (tree.is_map()) return hide_map(tree, site);
  if (tree.is_int() && names_a_password(site.key)) {
    Expression text = stand_in(join_path(site.parent, site.key, '.'), tree.text());
    return frozen_value(is_for_display_ ? text : Expression::call("oc.decode", {text}));
  }
  if (!tree.is_list()) return {};
  std::optional<Value> changed;
  const Value::List& items = tree.as_list();
  for (std::size_t i = 0; i < items.size(); ++i) {
    const bool are_words = i > 0 && items[i - 1].is_string() && items[i].is_string();
    const std::string_view flag = are_words ? std::string_view(items[i - 1].as_string()) : "";
    // The two words together may be such as `--password X`, `-u NAME:X` or `API.KEY X`.
    const bool follows_flag =
        !flag.empty() && flag.find_first_of("= ") == std::string_view::npos && flag.size() < 100 &&
        !items[i].as_string().starts_with('-') &&
        std::ranges::any_of(
            find_secrets(fmt::format("{} {}", flag, replace_all(items[i].as_string(), "${", "?{"))),
            [&](const SecretSpan& span) { return span.name == flag; });
    if (const auto hidden =
            follows_flag ? hide_text(items[i], {"", flag}, true) : hide_tree(items[i], site)) {
      if (!changed) changed = tree;
      changed->edit_list()[i] = *hidden;
    }
  }
  return changed;
}

void SecretHider::hide_referred_keys(Value& config) {
  for (std::size_t known = 0;
       std::exchange(known, referred_keys_.size()) != referred_keys_.size();) {
    for (const std::string& key : referred_keys_) {
      const Value* value = key.starts_with('.') ? nullptr : config.find(key);
      if (!value || !value->is_string()) continue;
      if (const auto hidden = hide_text(*value, {"", key}, true)) config.set(key, *hidden);
    }
  }
}

Value SecretHider::hide_config(const Value& config) {
  Value hidden = hide_tree(config, {}).value_or(config);
  hide_referred_keys(hidden);
  return hidden;
}

std::optional<std::string> SecretHider::hide_override(const std::string& line,
                                                      const Value& choices) {
  const std::size_t equals = line.find('=');
  if (equals == std::string::npos) return {};
  const std::size_t start = line.find_first_not_of("+~");
  const std::string key = line.substr(start, equals - start);
  const std::vector<std::string> path = split(key, '.');
  const Site site{path.size() > 1 ? std::string_view(path[path.size() - 2]) : "", path.back()};
  const bool is_referred = referred_keys_.contains(key);
  // Most overrides need no parsing.
  if (!is_referred && line.find_first_of(":= ", equals + 1) == std::string::npos &&
      !is_secret_setting(site.parent, site.key, "0123456789abcdef") &&
      std::ranges::count(listed_, site.key) == 0)
    return {};
  if (contains(key, "/") || (choices.is_map() && choices.child(key)) || key == "xrun.secrets")
    return {};
  const Override override = parse_override(line);
  const Value& value = override.element.value;
  const auto hidden =
      is_referred && value.is_string() ? hide_text(value, {"", key}, true) : hide_tree(value, site);
  if (!hidden) return {};
  return override.left_side() + "=" + Element::of(*hidden).text;
}

SecretHider::Words SecretHider::hide_overrides(Words lines, const Value& choices) {
  for (std::string& line : lines) line = hide_override(line, choices).value_or(line);
  return lines;
}

SecretHider::Words SecretHider::hide_command(Words words) {
  const auto hidden = hide_tree(Value(Value::List(words.begin(), words.end())), {});
  for (std::size_t i = 0; hidden && i < words.size(); ++i)
    words[i] = hidden->as_list()[i].as_string();
  return words;
}

void SecretHider::hide(Composition& composition) {
  Value& hydra = composition.hydra;
  Value& xrun = composition.xrun;
  listed_.clear();
  if (const Value* names = xrun.child("secrets"); names && *names != Value(Value::List())) {
    Value root = composition.config.is_map() ? composition.config : Value(Value::Map());
    root.put("xrun", xrun);
    listed_ = listed_secrets(root);
  }
  if (const Value* launcher = xrun.child("launcher")) {
    if (const auto hidden = hide_tree(*launcher, {})) xrun.put("launcher", *hidden);
  }
  for (const char* key : {"job.env_set", "callbacks", "launcher", "sweeper", "job_logging"}) {
    const Value* node = hydra.find(key);
    if (const auto hidden = node ? hide_tree(*node, {}) : std::nullopt) hydra.set(key, *hidden);
  }
  composition.config = hide_config(composition.config);

  const Value* choices = hydra.find("runtime.choices");
  Words overrides = hide_overrides(composition.overrides, choices ? *choices : Value());
  if (overrides != composition.overrides) {
    composition.overrides = std::move(overrides);
    Value root(Value::Map{{"hydra", hydra}});
    record_overrides(root, parse_overrides(composition.overrides));
    hydra = root.at("hydra");
  }
  if (referred_variables_.empty()) return;
  std::set<std::string> names = referred_variables_;
  names.insert(listed_.begin(), listed_.end());
  xrun.put("secrets", Value(Value::List(names.begin(), names.end())));
}

}  // namespace xrun::config
