#include "launchers/kubernetes/kubectl.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "base/network.hpp"
#include "base/text.hpp"
#include "launchers/settings.hpp"
#include "xrun/config/json.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

constexpr const char* name_a_context =
    "Name a context in launcher.context; 'kubectl config get-contexts' lists them.";

config::Value from_document(const Json& json) {
  using config::Value;
  if (json.is_object()) {
    Value::Map entries;
    for (const auto& [key, item] : json.items()) entries.emplace_back(key, from_document(item));
    return Value(std::move(entries));
  }
  if (json.is_array()) {
    Value::List items;
    for (const Json& item : json) items.push_back(from_document(item));
    return Value(std::move(items));
  }
  if (json.is_string()) return json.get<std::string>();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  return json.is_null() ? Value() : Value(json.get<double>());
}

void overlay_items(Json& target, const Json& patch) {
  // A patch's items do not merge with each other: one volume may be mounted twice.
  const auto own = static_cast<std::ptrdiff_t>(target.size());
  for (const Json& item : patch) {
    const std::string name = text_at(item, "/name");
    const auto end = target.begin() + own;
    const auto same = std::find_if(target.begin(), end, [&](const Json& other) {
      return !name.empty() && text_at(other, "/name") == name;
    });
    same == end ? target.push_back(item) : overlay(*same, item);
  }
}

[[noreturn]] void throw_timeout(Seconds waited) {
  throw Unreachable("kubectl got no answer within " + format_duration(waited));
}

// kubectl tells its failures apart only in words.
[[noreturn]] void throw_failure(const ExitStatus& status, std::string_view errors) {
  std::vector<std::string> lines = split(errors, '\n');
  std::erase_if(lines, [](const std::string& line) {
    const bool is_own_log = line.size() > 5 && parse_index(line.substr(1, 4));  // "E1225 "
    return line.empty() || is_own_log;
  });
  const std::string message =
      lines.empty() ? "kubectl " + status.text() : "kubectl: " + join(lines, "\n");
  constexpr std::array passing{"Unable to connect",
                               "was refused",
                               "connection refused",
                               "connection reset",
                               "unexpected EOF",
                               "connection lost",
                               "must be logged in",
                               "deadline exceeded",
                               "(ServiceUnavailable)",
                               "(Timeout)",
                               "(ServerTimeout)",
                               "(TooManyRequests)",
                               "failed to download openapi"};
  const auto is_said = [&](const char* words) { return contains(message, words); };
  if (is_said("exceeded quota") || is_said("status unknown for quota")) throw QuotaIsFull(message);
  if (status.signal || std::ranges::any_of(passing, is_said)) throw Unreachable(message);
  throw Error(message);
}

std::string json_field(const Answer& answer, const char* pointer) {
  return text_at(Json::parse(answer.output, nullptr, false), pointer);
}

std::string launcher_text(const config::Value& launcher, const std::string& key) {
  const config::Value* value = launcher.child(key);
  return value == nullptr || value->is_null() ? "" : text_setting("launcher." + key, *value);
}

// Read here, since some wrappers of kubectl ask a server before any command, and with no context
// that is localhost:8080. A file that cannot be read is left for kubectl to complain of.
bool may_have_current_context() {
  std::string files = environment_variable("KUBECONFIG");
  if (files.empty()) files = environment_variable("HOME") + "/.kube/config";
  return std::ranges::any_of(split(files, ':'), [](const std::string& file) {
    try {
      const config::Value settings = config::parse_yaml(read_file(file).value_or(""), file);
      const config::Value* context = settings.child("current-context");
      return context != nullptr && !context->is_null() && *context != "";
    } catch (const Error&) {
      return true;
    }
  });
}

// Inside a pod, kubectl uses the pod's service account if it has no other settings.
std::optional<std::string> namespace_of_this_pod() {
  if (environment_variable("KUBERNETES_SERVICE_HOST").empty()) return {};
  const auto text = read_file("/var/run/secrets/kubernetes.io/serviceaccount/namespace");
  return text ? std::optional<std::string>(trim(*text)) : std::nullopt;
}

bool is_too_old(const std::string& server_version) {
  const auto parts = split(server_version, '.');
  return parts.size() > 1 && parts[0] == "v1" && parse_index(parts[1]).value_or(99) < 31;
}

void check_permissions(Finding& found, const Kubectl& kubectl, const std::string& workloads,
                       Verdict broken) {
  const std::vector<Words> rights{
      {"create", workloads},    {"get", workloads},    {"list", workloads},
      {"patch", workloads},     {"delete", workloads}, {"get", "pods"},
      {"list", "pods"},         {"delete", "pods"},    {"get", "pods", "--subresource=log"},
      {"create", "configmaps"}, {"create", "secrets"}, {"create", "services"}};
  std::vector<std::string> denied;
  for (const Words& right : rights) {
    const Answer answer = ask({kubectl.can_i(right)});
    if (answer.output.starts_with("no")) {
      denied.push_back(replace_all(join(right, " "), " --subresource=", "/"));
    } else if (!answer.error.empty()) {
      found.report(broken, answer.error, "Log in again, so that 'kubectl get pods' works.");
      return;
    }
  }
  found.facts.put("denied", list_of(denied));
  if (denied.empty()) {
    found.lines.back() += fmt::format("; you may create {}", workloads);
  } else {
    found.report(broken, "you may not " + join(denied, ", "),
                 "Ask for these permissions, or name another namespace in launcher.namespace.");
  }
}

}  // namespace

Json to_document(const config::Value& value) { return Json::parse(config::to_json(value)); }

std::string to_yaml_stream(const Json& objects) {
  std::string text;
  for (const Json& object : objects) text += "---\n" + config::to_yaml(from_document(object));
  return text;
}

void overlay(Json& target, const Json& patch) {
  if (target.is_object() && patch.is_object()) {
    for (const auto& [key, item] : patch.items()) {
      if (item.is_null()) {
        target.erase(key);
      } else {
        overlay(target[key], item);
      }
    }
  } else if (target.is_array() && patch.is_array() &&
             std::ranges::all_of(patch.get_ref<const Json::array_t&>(), &Json::is_object)) {
    overlay_items(target, patch);
  } else {
    target = patch;
  }
}

const Json& part_at(const Json& object, const char* pointer) {
  static const Json nothing;
  const Json::json_pointer place(pointer);
  return object.contains(place) ? object.at(place) : nothing;
}

std::string text_at(const Json& object, const char* pointer) {
  const Json& part = part_at(object, pointer);
  return part.is_string() ? part.get<std::string>() : "";
}

Kubectl Kubectl::pinned() const {
  if (const auto own = namespace_of_this_pod();
      own && context.empty() && !may_have_current_context())
    return {"", name_space.empty() ? *own : name_space};
  try {
    return pinned_by(run({"config", "view", "--minify", "--output=json"}));
  } catch (const Error& error) {
    if (!find_program("kubectl")) throw;
    throw Error(fmt::format("{}. {}", error.what(), name_a_context));
  }
}

Kubectl Kubectl::pinned_by(const std::string& config_view) const {
  const Json settings = Json::parse(config_view, nullptr, false);
  Kubectl whole{text_at(settings, "/contexts/0/name"), name_space};
  if (name_space.empty()) whole.name_space = text_at(settings, "/contexts/0/context/namespace");
  if (whole.name_space.empty()) whole.name_space = "default";
  return whole;
}

Words Kubectl::command(const Words& arguments) const {
  if (!find_program("kubectl")) {
    throw Error("xrun reaches Kubernetes through kubectl, which is not on PATH. Install it.");
  }
  Words words{"kubectl"};
  if (!context.empty()) words.push_back("--context=" + context);
  if (!name_space.empty()) words.push_back("--namespace=" + name_space);
  words.insert(words.end(), arguments.begin(), arguments.end());
  // A user's kuberc may change the default of any flag.
  static const std::map<std::string, Words> defaults{
      {"create", {"--dry-run=none"}},
      {"patch", {"--dry-run=none"}},
      {"label", {"--dry-run=none"}},
      {"delete", {"--dry-run=none", "--interactive=false", "--cascade=background"}},
      {"logs", {"--tail=-1", "--prefix=false", "--follow=false"}}};
  const auto flags = defaults.find(arguments.front());
  for (const std::string& flag : flags == defaults.end() ? Words() : flags->second) {
    const auto is_same = [&](const std::string& word) {
      return word.starts_with(flag.substr(0, flag.find('=')));
    };
    if (std::ranges::none_of(arguments, is_same)) words.push_back(flag);
  }
  return words;
}

Words Kubectl::can_i(Words permission) const {
  permission.insert(permission.begin(), {"auth", "can-i"});
  return command(permission);
}

std::string Kubectl::run(const Words& arguments, std::string_view input, Seconds timeout) const {
  CommandResult result = run_command({.argv = command(arguments)}, timeout, input);
  if (result.timed_out) throw_timeout(timeout);
  if (!result.status.succeeded()) throw_failure(result.status, result.errors);
  return std::move(result.output);
}

KubectlStream::KubectlStream(const Kubectl& kubectl, const Words& arguments)
    : errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  if (!errors_) throw_system_error("make a file in memory");
  Pipe pipe = make_pipe();
  child_ = spawn({.argv = kubectl.command(arguments),
                  .descriptors = {-1, pipe.write.get(), errors_.get()},
                  .dies_with_parent = true});
  output_ = std::move(pipe.read);
}

KubectlStream::~KubectlStream() {
  if (child_ == 0) return;
  ::kill(-child_, SIGKILL);
  ::waitpid(child_, nullptr, 0);
}

std::string KubectlStream::read(Seconds timeout) {
  if (child_ == 0) return "";
  if (!wait_until_ready(output_, POLLIN, timeout)) throw_timeout(timeout);

  std::string bytes(65536, '\0');
  const ssize_t got = ::read(output_.get(), bytes.data(), bytes.size());
  if (got < 0) throw_system_error("read from kubectl");
  bytes.resize(got);
  if (got > 0) return bytes;
  const ExitStatus status = wait_for(std::exchange(child_, 0));
  if (status.succeeded()) return "";
  throw_failure(status, read_file(fmt::format("/proc/self/fd/{}", errors_.get())).value_or(""));
}

Finding probe(const config::Value& launcher, bool is_needed) {
  Finding found{"kubernetes", "Kubernetes"};
  const Verdict absent = is_needed ? Verdict::failed : Verdict::absent;
  const Verdict broken = is_needed ? Verdict::failed : Verdict::warning;
  const auto path = find_program("kubectl");
  if (!path)
    return found.report(absent, "kubectl is not on PATH", is_needed ? "Install kubectl." : "");
  found.facts.put("path", path->string());
  Kubectl kubectl{launcher_text(launcher, "context"), launcher_text(launcher, "namespace")};
  const bool has_no_context = kubectl.context.empty() && !may_have_current_context();
  if (has_no_context && !namespace_of_this_pod()) {
    return found.report(absent, path->string() + " has no current context",
                        is_needed ? name_a_context : "");
  }

  // This only reads files. With no server in them, any other command would try localhost:8080.
  const Answer settings = ask({kubectl.command({"config", "view", "--minify", "--output=json"})});
  const std::string server = has_no_context ? environment_variable("KUBERNETES_SERVICE_HOST")
                                            : json_field(settings, "/clusters/0/cluster/server");
  if (server.empty()) {
    found.lines.push_back(path->string() + " knows no server");
    return found.report(broken, settings.error, name_a_context);
  }
  kubectl = has_no_context ? kubectl.pinned() : kubectl.pinned_by(settings.output);
  found.facts.put("context", kubectl.context);
  found.facts.put("namespace", kubectl.name_space);

  const Answer both = ask({kubectl.command({"version", "--output=json"})});
  const std::string version = json_field(both, "/clientVersion/gitVersion");
  found.facts.put("version", version);
  found.lines = {join_path("kubectl", version, ' ') + " at " + path->string(),
                 fmt::format("context {}, namespace {}", kubectl.context, kubectl.name_space)};
  const std::string server_version = json_field(both, "/serverVersion/gitVersion");
  found.facts.put("answers", !server_version.empty());
  if (server_version.empty()) {
    found.lines.push_back(fmt::format("the server {} does not answer", server));
    return found.report(broken, both.error,
                        "Start the cluster or log in to it, or name another in launcher.context.");
  }
  found.facts.put("server_version", server_version);
  found.lines.push_back(fmt::format("the server answers, with {}", server_version));
  const std::string kind = launcher_text(launcher, "kind");
  check_permissions(found, kubectl, kind.empty() ? "jobs" : kind + "s", broken);
  if (is_too_old(server_version))
    found.report(Verdict::warning, "xrun needs Kubernetes 1.31 or later", "Use a newer cluster.");
  return found;
}

}  // namespace xrun::launchers::kubernetes
