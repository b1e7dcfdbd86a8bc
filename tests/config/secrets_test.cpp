#include <gmock/gmock.h>

#include <cstdlib>

#include "base/text.hpp"
#include "config/secrets/hider.hpp"
#include "config/secrets/mask.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::config {
namespace {

constexpr const char* random_value = "4f9c0a7be1d24c55";

TEST(SecretNames, OfVariables) {
  for (const char* name :
       {"PGPASSWORD", "GITHUB_PAT", "DB_PASS", "OPENAI_APIKEY", "HF_TOKEN_READ",
        "AWS_SECRET_ACCESS_KEY", "MYSQL_PWD", "TOKEN", "my_key2", "API_KEYS", "SSHPASS", "HFTOKEN"})
    EXPECT_TRUE(is_secret_variable(name, "x")) << name;
  for (const char* name : {"TOKENIZERS_PARALLELISM", "PWD", "OLDPWD", "PATH", "MAX_TOKENS",
                           "PAD_TOKEN", "HF_TOKEN_PATH", "KEYBOARD", "PASS_RATE", "SSH_AUTH_SOCK"})
    EXPECT_FALSE(is_secret_variable(name, "/home/a/b")) << name;
}

TEST(SecretNames, OfKeys) {
  for (const char* key : {"wandb.api_key", "wandb.key", "db.password", "apiKey", "hf_token",
                          "oauth.client_secret", "secrets.db", "env.DB_PASS"})
    EXPECT_TRUE(is_secret_setting("", key, "word")) << key;
  for (const char* key :
       {"pad_token", "max_tokens", "sort_key", "key", "token", "password_file", "use_auth_token",
        "model.key_dim", "secrets.name", "first_pass", "wandb.key_metric", "wandb.keys", "db.key",
        "secret_loss", "api_key_header"})
    EXPECT_FALSE(is_secret_setting("", key, "word")) << key;
  EXPECT_TRUE(is_secret_setting("", "token", random_value));
  EXPECT_FALSE(is_secret_setting("", "key_model", "wideresnet28x10"));
  EXPECT_FALSE(is_secret_setting("pass_at_k", "model", "codellama34binstruct"));
  EXPECT_FALSE(is_secret_setting("", "cache_key", random_value));
}

TEST(Mask, KnowsTheFormsOfSecrets) {
  const Mask mask;
  EXPECT_EQ(mask.apply("postgres://ada:p@ss@db:5432/x?sslmode=on&password=two"),
            "postgres://ada:***@db:5432/x?sslmode=on&password=***");
  EXPECT_EQ(mask.apply("DB_PASS='a b' run --api-key k1 --sort-key k2 -H 'Bearer 4f9c0a7be1d24c55'"),
            "DB_PASS='***' run --api-key *** --sort-key k2 -H 'Bearer ***'");
  for (const char* form :
       {"X-Api-Key: @", "Authorization: Basic @", "-password @", "-u ada:@", "WANDB.API_KEY @",
        R"({"api_key": "@"})", "wandb login @", "https://x/a?sv=1&sig=@", "KEY_NAME_TOKEN = '@'"})
    EXPECT_EQ(mask.apply(replace_all(form, "@", random_value)), replace_all(form, "@", "***"));
  EXPECT_EQ(mask.apply("postgres://ada:a/b@db/x"), "postgres://ada:***@db/x");
  EXPECT_EQ(mask.apply("+password: word", TextKind::source), "+password: ***");
  for (const char* harmless : {"Bearer certificates", "password: is missing", "-u 0:0",
                               "http://host:80/a@b", "ssh://git@host/x", "--token $TOKEN",
                               "docker://image:1@sha256:00", "password=${oc.env:X}", "key=lr"})
    EXPECT_EQ(mask.apply(harmless), harmless);
}

// If the work were quadratic, this would run into the suite's time limit.
TEST(Mask, TakesLinearTime) {
  for (const char* piece : {"key=", "a://", "token"}) {
    std::string text;
    while (text.size() < 400'000) text += piece;
    EXPECT_EQ(Mask().apply(text + "=").substr(0, 4), text.substr(0, 4));
  }
}

TEST(SecretHider, LeavesWhatResolvesToTheSameAndHoldsNoSecret) {
  ::setenv("DATABASE_LOGIN", "hidden0", 1);
  Composition composition{parse_yaml(R"(
    wandb: {api_key: "hidden1 ${host}", project: shown}
    host: db
    url: postgres://${host}:hidden2@${host}/runs
    pin: {password: 123456}
    alias: hidden3
    mail: {password: "${alias}"}
    login: {password: "${oc.env:DATABASE_LOGIN}"}
    fallback: ${oc.env:ABSENT_TOKEN,hidden4}
    arguments: [--password, hidden5, --seed, "1"]
    container: [{name: HF_TOKEN, value: hidden6}]
    escaped: {password: "hidden7\\${x}"}
  )",
                                     "test"),
                          parse_yaml("{job: {}, runtime: {}}", "test"), Value(Value::Map())};
  const Value resolved = Resolver(composition, {}).resolved_config();

  SecretHider().hide(composition);

  EXPECT_EQ(Resolver(composition, {}).resolved_config().repr(), resolved.repr());
  const std::string stored =
      to_yaml(composition.config) + to_yaml(Resolver(composition, {}).frozen_config());
  EXPECT_THAT(stored, testing::Not(testing::ContainsRegex("hidden[0-9]|123456")));
  EXPECT_THAT(stored, testing::HasSubstr("project: shown"));
}

TEST(SecretHider, GivesEachValueOfAKeyItsOwnVariableAndLeavesGroupsAlone) {
  const auto lines =
      SecretHider().hide_overrides({"a.secret=one", "a.secret=two", "a.secret=one", "secret=dev"},
                                   parse_yaml("secret: dev", "test"));
  EXPECT_EQ(lines[0], lines[2]);
  EXPECT_EQ(thaw(parse_override(lines[0]).element.value, {}), "one");
  EXPECT_EQ(thaw(parse_override(lines[1]).element.value, {}), "two");
  EXPECT_EQ(lines[3], "secret=dev");
}

}  // namespace
}  // namespace xrun::config
