#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "launchers/kubernetes/documents.hpp"
#include "launchers/kubernetes/kubectl.hpp"
#include "launchers/settings.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {
namespace {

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

Finding probe(const config::Value& launcher, bool is_needed) {
  Finding found{"kubernetes", "Kubernetes"};
  const Verdict absent = is_needed ? Verdict::failed : Verdict::absent;
  const Verdict broken = is_needed ? Verdict::failed : Verdict::warning;
  const auto path = find_program("kubectl");
  if (!path)
    return found.report(absent, "kubectl is not on PATH", is_needed ? "Install kubectl." : "");
  found.facts.put("path", path->string());
  Kubectl kubectl{launcher_text(launcher, "context"), launcher_text(launcher, "namespace")};
  const std::string name_a_context =
      "Name a context in launcher.context; 'kubectl config get-contexts' lists them.";
  if (kubectl.context.empty() && !may_have_current_context()) {
    return found.report(absent, path->string() + " has no current context",
                        is_needed ? name_a_context : "");
  }

  // This only reads files. With no server in them, any other command would try localhost:8080.
  const Answer settings = ask({kubectl.command({"config", "view", "--minify", "--output=json"})});
  const std::string server = json_field(settings, "/clusters/0/cluster/server");
  if (server.empty()) {
    found.lines.push_back(path->string() + " knows no server");
    return found.report(broken, settings.error, name_a_context);
  }
  kubectl = kubectl.pinned_by(settings.output);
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
  check_permissions(found, kubectl,
                    launcher_text(launcher, "kind") == "pytorchjob" ? "pytorchjobs" : "jobs",
                    broken);
  if (is_too_old(server_version))
    found.report(Verdict::warning, "xrun needs Kubernetes 1.31 or later", "Use a newer cluster.");
  return found;
}

}  // namespace xrun::launchers::kubernetes
