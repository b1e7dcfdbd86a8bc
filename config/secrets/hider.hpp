#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/interpolation.hpp"
#include "config/secrets/names.hpp"
#include "xrun/config/composer.hpp"

namespace xrun::config {

// Takes the secrets that a user has written out from configs, overrides and commands. In the place
// of each it leaves `${oc.env:XRUN_SECRET_KEY_DIGEST}`, and it sets that variable in this process.
// From there on the secret is like any other that comes from the environment.
class SecretHider {
 public:
  using Values = std::map<std::string, std::string>;  // by variable
  using Words = std::vector<std::string>;

  // A variable's name ends in a digest of its value and this private text. So records show whether
  // two runs had the same secret, and nothing else about it.
  explicit SecretHider(std::string salt = "") : salt_(std::move(salt)) {}
  // Returns a hider that leaves `***` instead, and sets nothing.
  static SecretHider for_display();

  // Takes over what an earlier hider has hidden, and sets its variables.
  void restore(const Values& values);
  const Values& values() const { return values_; }

  void hide(Composition& composition);
  Value hide_config(const Value& config);
  // `choices` is Hydra's map of the groups, whose options are no secrets.
  Words hide_overrides(Words lines, const Value& choices = {});
  // The words may hold interpolations.
  Words hide_command(Words words);

 private:
  // Where a value stands in its tree. The items of a list stand where the list does.
  struct Site {
    std::string_view parent;
    std::string_view key;
  };

  // Each of these returns nothing if it finds no secret.
  std::optional<Value> hide_tree(const Value& tree, Site site);
  std::optional<Value> hide_map(const Value& map, Site site);
  std::optional<Value> hide_text(const Value& text, Site site, bool is_secret = false);
  std::optional<std::string> hide_override(const std::string& line, const Value& choices);

  Expression hide_spans(const std::vector<Expression>& parts, const std::vector<SecretSpan>& spans);
  Expression hide_source(Expression source, const std::string& name);
  Expression stand_in(const std::string& name, const std::string& value);
  void hide_referred_keys(Value& config);

  bool is_for_display_ = false;
  Values values_;
  std::string salt_;
  Words listed_;                              // `xrun.secrets` of the present composition
  std::set<std::string> referred_keys_;       // keys that a secret takes its value from
  std::set<std::string> referred_variables_;  // likewise
};

}  // namespace xrun::config
