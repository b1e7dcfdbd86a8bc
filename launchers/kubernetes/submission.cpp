#include "launchers/kubernetes/submission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/secrets.hpp"
#include "job/json.hpp"
#include "launchers/kubernetes/manifests.hpp"
#include "launchers/kubernetes/workload.hpp"
#include "xrun/config/override.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::launchers::kubernetes {

XRUN_JSON_FIELDS(Kubectl, context, name_space)
XRUN_JSON_FIELDS(Submission, kubectl, number, name, secrets)

namespace {

using config::Value;

Path file_of(const job::SweepDir& sweep, int index, std::string_view ending) {
  return sweep.launcher_files("kubernetes") / fmt::format("{}.{}", index, ending);
}

std::string name_for(const job::JobSpec& spec, int number) {
  return number == 0 ? "xrun-" + spec.id : fmt::format("xrun-{}-r{}", spec.id, number);
}

// Returns the values in an input whose interpolations the program resolves itself.
Value values_of(const job::RankInput& input) {
  Value::List values;
  for (const auto& [name, yaml] : input.files) values.push_back(config::parse_yaml(yaml, name));
  for (const std::string& line : input.overrides) {
    values.push_back(config::parse_override(line).element.value);
  }
  return Value(std::move(values));
}

Words available_secrets(const job::JobSpec& spec) {
  Words names;
  for (const auto& [name, has_default] : secret_variables(spec)) {
    if (std::getenv(name.c_str()) != nullptr) names.push_back(name);
  }
  return names;
}

std::string public_manifests(const job::JobSpec& spec, const std::string& name,
                             const std::string& name_space, const Words& variables) {
  constexpr const char* hidden = "(not shown)";
  Secrets secrets{hidden};
  for (const std::string& variable : variables) secrets.variables[variable] = hidden;
  Json objects = job_manifests(spec, name, secrets);
  for (Json& object : objects) {
    if (!name_space.empty()) object["metadata"]["namespace"] = name_space;
  }
  return to_yaml_stream(objects);
}

// Returns their uids, or nothing if an earlier driver has made them.
std::string create_once(const Kubectl& kubectl, const Json& objects,
                        const std::string& validation) {
  std::string documents;  // not a List, which kubectl would check itself, far more slowly
  for (const Json& object : objects) documents += job::to_line(object);
  try {
    return kubectl.run(
        {"create", "--filename=-", "--validate=" + validation, "--output=jsonpath={.metadata.uid}"},
        documents);
  } catch (const Error& error) {
    const auto is_harmless = [](const std::string& line) {
      return contains(line, "(AlreadyExists)");
    };
    if (!std::ranges::all_of(split(error.what(), '\n'), is_harmless)) throw;
    return "";
  }
}

}  // namespace

std::optional<Submission> Submission::load(const job::SweepDir& sweep, int index) {
  const Path file = file_of(sweep, index, "json");
  const auto text = read_file(file);
  try {
    return text ? std::optional(Json::parse(*text).get<Submission>()) : std::nullopt;
  } catch (const Json::exception& error) {
    throw Error(fmt::format("{} is damaged: {}", file.string(), error.what()));
  }
}

Submission Submission::record(const job::SweepDir& sweep, const job::JobSpec& spec,
                              const Kubectl& kubectl) {
  const auto earlier = load(sweep, spec.index);
  const int number = earlier ? earlier->number + 1 : 0;
  Submission made{kubectl, number, name_for(spec, number), available_secrets(spec)};
  const Path file = file_of(sweep, spec.index, "json");
  std::error_code ignored;  // the write below reports it
  std::filesystem::create_directories(file.parent_path(), ignored);
  write_atomically(file_of(sweep, spec.index, "yaml"),
                   public_manifests(spec, made.name, kubectl.name_space, made.secrets));
  write_atomically(file, job::to_line(made));
  return made;
}

std::map<std::string, bool> secret_variables(const job::JobSpec& spec) {
  Value::List frozen;
  Value::List left_to_program;
  const auto add = [&](const auto& attempt) {
    frozen.push_back(config::parse_yaml(attempt.config, "the job's config"));
    frozen.insert(frozen.end(), attempt.command.begin(), attempt.command.end());
    for (const job::RankInput& input : attempt.inputs) left_to_program.push_back(values_of(input));
  };
  add(spec);
  if (spec.restart) add(*spec.restart);
  for (const auto& [name, value] : spec.resources.env) frozen.emplace_back(value);
  std::map<std::string, bool> variables = config::variables_read(Value(std::move(frozen)));
  for (const auto& variable : config::variables_read(Value(std::move(left_to_program)))) {
    if (config::is_secret(variable.first)) variables.insert(variable);
  }
  return variables;
}

std::string describe_submission(const job::JobSpec& spec) {
  return public_manifests(spec, name_for(spec, 0), Options::of(spec).name_space,
                          available_secrets(spec));
}

void check_access(const Kubectl& kubectl, Kind kind) {
  try {
    observe(kubectl, kind, {"none"});
  } catch (const Error& error) {
    if (!contains(error.what(), "resource type \"pytorchjobs\"")) throw;
    throw Error(fmt::format(
        "the cluster of context {} has no PyTorchJob CRD. Install Kubeflow's training operator, or "
        "use launcher.kind=job, which needs none.",
        kubectl.context));
  }
  for (const Words& right :
       {Words{"get", "pods", "--subresource=log"}, Words{"delete", resource_name(kind)}}) {
    if (!ask({kubectl.can_i(right)}, Seconds(30)).output.starts_with("no")) continue;
    throw Error(
        fmt::format("xrun needs the permission to '{}' in the namespace {}. Ask for it, or set "
                    "launcher.namespace.",
                    join(right, " "), kubectl.name_space));
  }
}

void create_objects(const job::SweepDir& sweep, const job::JobSpec& spec,
                    const Submission& submission) {
  const Options options = Options::of(spec);
  const Kubectl& kubectl = submission.kubectl;
  const std::string object = resource_name(options.kind) + "/" + submission.name;
  Secrets secrets{read_file(sweep.token()).value_or("")};
  for (const std::string& name : submission.secrets) {
    secrets.variables[name] = environment_variable(name.c_str());
  }
  Json parts = job_manifests(spec, submission.name, secrets);
  Json main = parts[0];
  parts.erase(0);

  // The owner comes first, for its uid, and makes no pods until its parts are there.
  const Json::json_pointer suspend(options.kind == Kind::job ? "/spec/suspend"
                                                             : "/spec/runPolicy/suspend");
  main[suspend] = true;
  std::string uid = create_once(kubectl, Json::array({main}), "strict");
  if (uid.empty()) uid = kubectl.run({"get", object, "--output=jsonpath={.metadata.uid}"});
  try {
    for (Json& part : parts) {
      part["metadata"]["ownerReferences"].push_back({{"apiVersion", main["apiVersion"]},
                                                     {"kind", main["kind"]},
                                                     {"name", submission.name},
                                                     {"uid", uid}});
    }
    create_once(kubectl, parts, "ignore");
    if (!options.queue.empty()) return;  // Kueue lifts the suspension
    Json patch;
    patch[suspend] = false;
    kubectl.run({"patch", object, "--type=merge", "--patch=" + patch.dump()});
  } catch (const Unreachable&) {
    throw;
  } catch (const Error&) {
    kubectl.run({"delete", object, "--cascade=foreground", "--ignore-not-found", "--wait=false"});
    throw;
  }
}

}  // namespace xrun::launchers::kubernetes
