#include "config/secrets/names.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace xrun::config {
namespace {

using NameWords = std::vector<std::string>;

// Each list has a space on both sides of every word.
constexpr std::string_view password_endings = " password passwd passphrase ";
constexpr std::string_view sure_endings =
    " secret apikey apitoken authtoken accesstoken secretkey accesskey privatekey authorization ";
constexpr std::string_view doubtful_words =
    " key token pass pat pwd pw auth credential webhook hook sig signature ";
constexpr std::string_view plural_words = " keys tokens secrets passwords credentials ";
// Before a doubtful word, these say that it is a secret, and those that it is none.
constexpr std::string_view owners =
    " access account admin anthropic api app auth aws azure bearer bot clearml client comet "
    "database db deploy discord docker gh git github gitlab google hf hub huggingface kaggle "
    "license login mlflow mongo mysql neptune oauth openai pg postgres private proxy redis refresh "
    "registry service signing slack smtp ssh telegram wandb ";
constexpr std::string_view other_meanings =
    " backward band bos cache class cls dict end eos first forward group high image input label "
    "low mask metric monitor multi output pad partition per primary prng public random rng second "
    "sep single sort special start stop target text two unk ";
// A name that starts or ends like this tells something about a secret, and does not hold one.
constexpr std::string_view switches = " ask has is max min n no num require use with ";
constexpr std::string_view properties =
    " sock socket budget col column count dim dir dropout env field file files folder format id "
    "ids idx index "
    "len length limit mode name names path prefix prob rate ratio ref size target type user "
    "username var weight ";

bool ends_like(std::string_view word, std::string_view list) {
  for (std::size_t start = 0; start + 6 <= word.size(); ++start) {
    if (is_among(word.substr(start), list)) return true;
  }
  return false;
}

constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

// `OpenAI_apiKey2` has the words openai, api and key.
NameWords words_of_name(std::string_view name) {
  NameWords words(1);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool starts_hump = i > 0 && i + 1 < name.size() && is_capital(name[i]) &&
                             is_small_letter(name[i - 1]) && is_small_letter(name[i + 1]);
    if (starts_hump || !is_letter(name[i])) words.emplace_back();
    if (is_letter(name[i])) words.back() += lower_case(name.substr(i, 1));
  }
  std::erase(words, "");
  return words;
}

// Spares nearly all keys of a config the closer look.
bool may_name_a_secret(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto parts = {"pass", "secret", "key", "token", "pat", "pw", "auth", "cred", "hook", "sig"};
  return std::ranges::any_of(parts, [&](const char* part) { return contains(lower, part); });
}

// A name such as wideresnet28x10 changes between letters and digits less often than a key does.
bool is_random_run(std::string_view run) {
  std::size_t changes = 0;
  std::size_t case_changes = 0;
  for (std::size_t i = 1; i < run.size(); ++i) {
    changes += is_digit(run[i]) != is_digit(run[i - 1]) ? 1 : 0;
    case_changes += is_capital(run[i]) != is_capital(run[i - 1]) ? 1 : 0;
  }
  const std::size_t hex_digits = run.size() - (run.find_last_not_of("0123456789abcdef") + 1);
  return (run.size() >= 12 && changes >= 4) || (hex_digits >= 12 && changes > 0) ||
         (run.size() >= 20 && changes + case_changes >= 7);
}

// Whether a value has a long run of random characters, and is neither a path nor a sentence.
bool looks_random(std::string_view value) {
  if (value.starts_with('/') || contains(value, " ")) return false;
  while (!value.empty()) {
    const auto* const end =
        std::ranges::find_if(value, [](char c) { return !is_letter(c) && !is_digit(c); });
    const std::string_view run(value.begin(), end);
    if (is_random_run(run)) return true;
    value.remove_prefix(std::min(run.size() + 1, value.size()));
  }
  return false;
}

// Splits a word such as `hftoken` or `sshpass`.
NameWords with_owners_apart(const NameWords& words) {
  NameWords apart;
  for (const std::string& word : words) {
    std::size_t cut = word.size() > 20 ? word.size() : 2;
    while (cut < word.size() &&
           !(is_among(word.substr(0, cut), owners) && is_among(word.substr(cut), doubtful_words)))
      ++cut;
    apart.push_back(word.substr(0, cut));
    if (cut < word.size()) apart.push_back(word.substr(cut));
  }
  return apart;
}

bool is_about_a_secret(const NameWords& words) {
  return words.empty() || is_among(words.back(), properties) ||
         (words.size() > 1 && is_among(words.front(), switches));
}

// `owner` is the word that stands before the name.
bool holds_secret(std::string_view owner, const NameWords& name, std::string_view value,
                  bool is_variable) {
  if (is_about_a_secret(name)) return false;
  const NameWords words = with_owners_apart(name);
  const bool is_random = looks_random(value);
  for (std::size_t i = 0; i < words.size(); ++i) {
    // In a config, `secret_loss` and `key_metric` are a loss and a metric.
    const bool is_subject = is_variable || is_random || i + 1 == words.size();
    if (is_subject && (ends_like(words[i], password_endings) || ends_like(words[i], sure_endings)))
      return true;
    const bool is_doubtful = is_among(words[i], doubtful_words);
    if (!is_subject || (!is_doubtful && !is_among(words[i], plural_words))) continue;
    const std::string_view before = i > 0 ? words[i - 1] : owner;
    if (is_among(before, other_meanings)) continue;
    const bool is_of_a_table =
        words[i] == "key" && is_among(before, " database db mongo mysql pg postgres redis ");
    const bool is_owned = before == "secret" || (is_among(before, owners) && !is_of_a_table &&
                                                 (is_doubtful || before == "api"));
    if (is_random || is_owned || (is_variable && is_doubtful && (i > 0 || words.size() == 1)))
      return true;
  }
  return false;
}

// A text's value that starts like this is filled in later, by a shell or a resolver.
bool is_reference(std::string_view value) {
  return value.size() > 1 && value[0] == '$' && (is_one_of(value[1], "({") || is_capital(value[1]));
}

bool is_name_char(char c) { return is_word_char(c) || c == '.' || c == '-'; }

class SecretFinder {
 public:
  SecretFinder(std::string_view text, TextKind kind) : text_(text), kind_(kind) {}

  std::vector<SecretSpan> find() const {
    std::vector<SecretSpan> spans;
    for (std::size_t at = 0; (at = text_.find_first_of(":= ", at)) != std::string_view::npos;) {
      const auto span = text_.substr(at).starts_with("://") ? in_url(at) : after_name(at);
      const bool counts = span && span->size > 0 && !is_reference(text_.substr(span->start));
      if (counts) spans.push_back(*span);
      at = counts ? span->start + span->size : at + 1;
    }
    return spans;
  }

 private:
  std::string_view up_to(std::size_t start, std::string_view ends,
                         std::size_t most = std::string_view::npos) const {
    const std::string_view rest = text_.substr(start, most);
    return rest.substr(0, rest.find_first_of(ends));
  }

  std::optional<SecretSpan> in_url(std::size_t colon) const {
    const std::size_t start = colon + 3;
    std::string_view authority = up_to(start, "/ \t\n");
    // What follows a host's colon is a port, so this is a password that has a slash.
    const std::size_t port = authority.find(':');
    if (port != std::string_view::npos && !contains(authority, "@") &&
        !parse_index(authority.substr(port + 1)))
      authority = up_to(start, " \t\n", 256);
    const std::size_t host = authority.rfind('@');
    if (host == std::string_view::npos || authority.substr(host).starts_with("@sha256:")) return {};
    const std::string_view user = authority.substr(0, host);
    if (const std::size_t name = user.find(':'); name != std::string_view::npos)
      return SecretSpan{start + name + 1, user.size() - name - 1, "url_password"};
    if (looks_random(user)) return SecretSpan{start, user.size(), "url_token"};
    return {};
  }

  std::optional<SecretSpan> after_name(std::size_t separator) const {
    const char sign = text_[separator];
    std::size_t end = separator;
    if (sign != ' ' && end > 0 && is_one_of(text_[end - 1], " '\"")) --end;
    std::size_t first = end;
    while (first > 0 && is_name_char(text_[first - 1])) --first;
    const std::string_view name = text_.substr(first, end - first);
    const bool is_scheme = sign == ' ' && (name == "Bearer" || name == "Basic" || name == "login");
    const bool is_login = name == "-u" || name == "--user";
    if (!is_scheme && !is_login && !may_name_a_secret(name)) return {};

    // `name: value` and `name = value` are also what sentences and code look like.
    const bool is_loose =
        sign == ':' || end != separator || text_.substr(separator).starts_with("= ");
    std::size_t start = separator + 1;
    if (is_loose && text_.substr(start).starts_with(' ')) ++start;
    std::string_view ends = is_loose ? " \t\n&;'\",}" : " \t\n&;'\"";
    const bool is_quoted = start < text_.size() && is_one_of(text_[start], "'\"");
    if (is_quoted) {
      ends = text_.substr(start++, 1);
    } else if (first == 0 && name.starts_with("--") && sign == '=') {
      ends = "";  // the text is one argument
    }
    constexpr std::size_t enough_to_judge = 256;
    const std::string_view value = up_to(start, ends, enough_to_judge);
    bool is_secret =
        !is_login && (is_scheme ? looks_random(value) || (name == "Basic" && value.ends_with('='))
                                : is_secret_setting("", name, value));
    if (sign == ' ' && !is_scheme)
      is_secret &=
          name.starts_with('-') ? !value.starts_with('-') && value != "=" : looks_random(value);
    if (is_loose && kind_ == TextKind::plain) is_secret &= is_quoted || looks_random(value);
    if (is_login && contains(value, ":") && !parse_index(value.substr(value.find(':') + 1))) {
      start += value.find(':') + 1;
      is_secret = true;
    }
    if (!is_secret || value == "Bearer" || value == "Basic") return {};
    return SecretSpan{start, up_to(start, ends).size(), std::string(name)};
  }

  std::string_view text_;
  TextKind kind_;
};

}  // namespace

bool is_secret_variable(std::string_view name, std::string_view value) {
  return name.starts_with(hidden_prefix) || (name != "PWD" && may_name_a_secret(name) &&
                                             holds_secret("", words_of_name(name), value, true));
}

bool is_secret_setting(std::string_view parent, std::string_view key, std::string_view value) {
  if (const std::size_t dot = key.rfind('.'); dot != std::string_view::npos) {
    parent = key.substr(0, dot);
    key.remove_prefix(dot + 1);
  }
  if (!may_name_a_secret(key) && !may_name_a_secret(parent)) return false;
  if (is_among(lower_case(value), " true false null none ??? ") || value.empty()) return false;
  if (key != "KEY" && std::ranges::none_of(key, is_small_letter) && is_secret_variable(key, value))
    return true;
  const NameWords words = words_of_name(key);
  const NameWords above = words_of_name(parent);
  if (holds_secret(above.empty() ? "" : above.back(), words, value, false)) return true;
  if (above.empty() || is_about_a_secret(words)) return false;
  return (above.size() == 1 && is_among(above.back(), " secrets passwords credentials ")) ||
         (looks_random(value) && holds_secret("", {above.back()}, value, false));
}

bool names_a_password(std::string_view key) {
  if (!may_name_a_secret(key)) return false;
  const NameWords words = words_of_name(key);
  if (is_about_a_secret(words)) return false;
  return ends_like(words.back(), password_endings) ||
         (words.size() > 1 && is_among(words.back(), " pass pwd pw ") &&
          is_among(words[words.size() - 2], owners));
}

std::vector<SecretSpan> find_secrets(std::string_view text, TextKind kind) {
  return SecretFinder(text, kind).find();
}

}  // namespace xrun::config
