#include "job/secrets.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/secrets/hider.hpp"
#include "config/secrets/variables.hpp"
#include "job/json.hpp"
#include "xrun/config/resolve.hpp"
#include "xrun/config/yaml.hpp"

namespace xrun::job {

XRUN_JSON_FIELDS(SweepSecrets, values, digests)

std::map<std::string, bool> secret_variables(const JobSpec& spec) {
  using config::Value;
  Value::List frozen;
  Value::List left_to_program;
  const auto add_yaml = [](const std::string& yaml, Value::List& to) {
    if (contains(yaml, "oc.env")) to.push_back(config::parse_yaml(yaml, "the job's config"));
  };
  const auto add = [&](const auto& attempt) {
    add_yaml(attempt.config, frozen);
    frozen.insert(frozen.end(), attempt.command.begin(), attempt.command.end());
    for (const RankInput& input : attempt.inputs) {
      for (const auto& [name, yaml] : input.files) add_yaml(yaml, left_to_program);
      for (const std::string& line : input.overrides)
        left_to_program.push_back(config::parse_override(line).element.value);
    }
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

config::Mask mask_for(const JobSpec& spec) {
  std::set<std::string> names;
  for (const auto& [name, has_default] : secret_variables(spec)) names.insert(name);
  return config::Mask(names);
}

SweepSecrets SweepSecrets::read(const Path& file) {
  if (::access(file.c_str(), R_OK) != 0) return {};
  try {
    return Json::parse(read_file(file).value_or("")).get<SweepSecrets>();
  } catch (const Json::exception&) {
    throw Error(fmt::format("{} is damaged. Delete it, and export the secrets that the jobs read.",
                            file.string()));
  }
}

void SweepSecrets::write(const Path& file) const { write_atomically(file, to_line(*this), 0600); }

void SweepSecrets::export_values() const { config::SecretHider().restore(values); }

std::string SweepSecrets::digest_of(const std::string& variable) {
  return digest(environment_variable(variable.c_str()));
}

JobSpec read_masked_spec(const Path& file) {
  JobSpec spec = read_spec(file);
  if (spec.original_text.empty()) return spec;
  auto hider = config::SecretHider::for_display();
  spec.recipe.command = hider.hide_command(std::move(spec.recipe.command));
  spec.command = hider.hide_command(std::move(spec.command));
  const config::Value stored = config::parse_yaml(spec.config, file.string());
  if (const config::Value shown = hider.hide_config(stored); shown != stored)
    spec.config = to_yaml(shown);
  spec.overrides = hider.hide_overrides(std::move(spec.overrides));
  spec.swept = hider.hide_overrides(std::move(spec.swept));
  return spec;
}

JobSpec read_spec_as_run(const SweepDir& sweep, int index) {
  JobSpec spec = read_masked_spec(sweep.spec(index));
  const auto settled = read_history(sweep.readable(index)).settled;
  if (settled && !settled->config.empty()) spec.config = settled->config;
  return spec;
}

std::vector<std::string> masked_command_line(std::vector<std::string> words) {
  const config::Mask mask;
  for (std::string& word : words) word = config::escape_interpolations(mask.apply(word));
  words = config::SecretHider::for_display().hide_command(std::move(words));
  for (std::string& word : words) word = contains(word, "${") ? config::thaw_text(word, {}) : word;
  return words;
}

void LogGuard::before_writing(const Path& log, std::string_view bytes, const config::Mask& mask) {
  if (is_private_ || mask.longest_value() == 0) return;
  tail_ += bytes;
  is_private_ = mask.knows_part_of(tail_);
  tail_.erase(0, tail_.size() - std::min(tail_.size(), mask.longest_value()));
  if (is_private_ && ::fchmod(open_file(log, O_WRONLY | O_CREAT, 0600).get(), 0600) != 0)
    throw_system_error("keep others from reading a secret in " + log.string());
}

}  // namespace xrun::job
