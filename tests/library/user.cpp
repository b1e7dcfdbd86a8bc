// Uses all of the public library. `user launch REQUEST...` launches each request, which is YAML,
// from a thread of its own and prints the results as JSON. Any other command line is xrun::main's.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>
#include <thread>
#include <xrun/config/json.hpp>
#include <xrun/config/yaml.hpp>
#include <xrun/launch.hpp>
#include <xrun/launchers/registry.hpp>
#include <xrun/main.hpp>

namespace {

using xrun::Rank;
using xrun::config::Value;

void wait_for_file(const std::filesystem::path& file, const std::stop_token& stop = {}) {
  while (!std::filesystem::exists(file) && !stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

Value describe(const Rank& rank) {
  rank.log(1, {{"loss", 0.5}});
  return Value(Value::Map{{"rank", rank.rank},
                          {"world_size", rank.world_size},
                          {"local_rank", rank.local_rank},
                          {"attempt", rank.attempt},
                          {"pid", ::getpid()},
                          {"config", rank.config}});
}

Value wait_for_ever(const Rank& rank) {
  std::ofstream(rank.output_dir / ("waiting." + std::to_string(rank.rank))).flush();
  wait_for_file("never");
  return {};
}

// Rank 1 goes wrong, once the others are at work.
Value misbehave(const Rank& rank) {
  if (rank.rank != 1) return wait_for_ever(rank);
  const std::string how = rank.config.at("how").text();
  if (how == "throw") throw std::runtime_error("rank 1 says \"no\"");
  if (how == "die") std::raise(SIGKILL);
  if (how == "launch") xrun::launch("describe");
  if (how == "large") return std::string(200'000, 'x');
  return Value(Value::Map{{"twice", 1}, {"twice", 2}});
}

Value fail_once(const Rank& rank) {
  if (rank.attempt == 0) throw std::runtime_error("not yet");
  return rank.attempt;
}

void task(const Rank& rank) {
  if (const Value* how = rank.config.child("how")) {
    if (how->text() == "launch") xrun::launch("describe");
    if (how->text() == "fail_once") fail_once(rank);
  }
  std::cout << to_json(describe(rank)) << '\n';
}

// Gives up on every job, and says why with a setting of its own.
class Refuser : public xrun::launchers::Launcher {
 public:
  explicit Refuser(xrun::launchers::LauncherContext context) : context_(std::move(context)) {}

  void prepare(xrun::job::JobSpec& /*spec*/, const Value& /*options*/) override {}
  std::string describe(const std::vector<xrun::launchers::Job>& /*jobs*/) const override {
    return "";
  }
  void submit(const std::vector<xrun::launchers::Job>& jobs) override {
    for (const auto& job : jobs) adopt(job, "");
  }
  void adopt(const xrun::launchers::Job& job, const std::string& /*handle*/) override {
    const Value options = xrun::config::parse_yaml(job->launcher_options, "options");
    context_.report({.index = job->index,
                     .phase = xrun::launchers::JobUpdate::Phase::ended,
                     .outcome = {{xrun::job::Status::failed, false,
                                  xrun::job::Failure{options.at("excuse").text()}}}});
  }
  void poll() override {}
  void cancel(const std::vector<int>& /*indices*/, bool /*at_once*/) override {}

 private:
  xrun::launchers::LauncherContext context_;
};

Value launch(const Value& request) try {
  const auto field = [&](const char* key, const Value& otherwise) {
    return request.child(key) != nullptr ? *request.child(key) : otherwise;
  };
  std::stop_source cancel;
  if (field("is_cancelled", false).as_bool()) cancel.request_stop();
  const std::jthread canceller([&](const std::stop_token& done) {
    wait_for_file("cancel", done);
    cancel.request_stop();
  });
  const xrun::LaunchResult result = xrun::launch(
      request.at("function").text(), {.ranks = static_cast<int>(field("ranks", 1).as_int()),
                                      .nodes = static_cast<int>(field("nodes", 1).as_int()),
                                      .config = field("config", Value(Value::Map())).as_map(),
                                      .launcher = field("launcher", "local").text(),
                                      .settings = field("settings", Value(Value::Map())).as_map(),
                                      .root = field("root", "").text(),
                                      .stop = cancel.get_token()});
  Value::List ranks;
  for (const xrun::RankResult& rank : result.ranks) {
    ranks.emplace_back(Value::Map{rank.value ? std::pair<Value, Value>("value", *rank.value)
                                             : std::pair<Value, Value>("error", rank.error),
                                  {"yaml", to_yaml(rank.value.value_or(Value()))},
                                  {"host", rank.host}});
  }
  return Value(Value::Map{{"id", result.id},
                          {"dir", result.dir.string()},
                          {"status", std::string(status_name(result.status))},
                          {"error", result.error},
                          {"ranks", Value(ranks)}});
} catch (const xrun::UsageError& error) {
  return Value(Value::Map{{"refused", error.what()}});
}

bool is_handled_by(int signal, void (*handler)(int)) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == handler;
}

int launch_all(const std::vector<std::string>& requests) {
  std::signal(SIGCHLD, SIG_IGN);  // as a server does, which so has no child to wait for
  std::vector<std::future<Value>> results;
  results.reserve(requests.size());
  for (const std::string& request : requests) {
    results.push_back(
        std::async(std::launch::async, launch, xrun::config::parse_yaml(request, "request")));
  }
  for (auto& result : results) {
    std::cout << to_json(result.get(), xrun::config::NonFinite::bare) << '\n';
  }
  const bool kept_signals = is_handled_by(SIGCHLD, SIG_IGN) && is_handled_by(SIGTERM, SIG_DFL) &&
                            is_handled_by(SIGPIPE, SIG_DFL);
  return kept_signals ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  xrun::launchers::add_launcher(
      {"refuser", {"excuse"}, [](xrun::launchers::LauncherContext context) {
         return std::make_unique<Refuser>(std::move(context));
       }});
  if (std::getenv("TEST_WITHOUT_INIT") == nullptr) {
    xrun::init({{"describe", describe},
                {"echo", [](const Rank& rank) { return rank.config.at("value"); }},
                {"size", [](const Rank& rank) { return rank.config.as_map().size(); }},
                {"exit", [](const Rank&) -> Value { std::exit(0); }},
                {"wait", wait_for_ever},
                {"misbehave", misbehave},
                {"fail_once", fail_once}});
  }
  if (std::getenv("TEST_ONLY_INIT") != nullptr) throw std::runtime_error("init() has returned");
  if (argc > 1 && std::string_view(argv[1]) == "launch") return launch_all({argv + 2, argv + argc});
  return xrun::main(argc, argv, task);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
