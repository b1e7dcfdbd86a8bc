#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.hpp"
#include "cli/doctor/probes.hpp"
#include "job/json.hpp"
#include "launchers/gpus.hpp"
#include "node/program.hpp"

namespace xrun::cli::doctor {
namespace {

using config::Value;

// From nvidia-smi's lines of driver, memory in MiB and name.
void list_gpus(Finding& found, const std::string& output) {
  Value::List devices;
  std::map<std::string, int> models;
  for (const std::string& line : lines_of(output)) {
    const auto fields = split(line, ',');
    if (fields.size() < 3) continue;
    const std::string name(trim(join({fields.begin() + 2, fields.end()}, ",")));
    const auto mebibytes = parse_index(trim(fields[1]));  // or "[N/A]"
    const auto bytes = static_cast<std::int64_t>(mebibytes.value_or(0) << 20);
    ++models[mebibytes ? fmt::format("{} ({})", name, format_bytes(static_cast<double>(bytes)))
                       : name];
    devices.emplace_back(Value::Map{{"name", name}, {"bytes", mebibytes ? bytes : Value()}});
    found.facts.put("driver", fields[0]);
  }
  found.facts.put("devices", Value(devices));
  for (const auto& [model, count] : models)
    found.lines.push_back(fmt::format("{} x {}", count, model));
}

struct TrainerBuild {
  std::string version;
  std::string libtorch;
  std::vector<std::string> backends;
  int cuda_devices = 0;
};

std::optional<TrainerBuild> parse_trainer_build(const std::string& output) {
  try {
    const job::Json json = job::Json::parse(output);
    return TrainerBuild{json.at("version"), json.at("libtorch"), json.at("backends"),
                        json.at("cuda_devices")};
  } catch (const job::Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

Finding probe_xrun() {
  Finding found{"xrun", "xrun"};
  const std::string version(job::xrun_version());
  const std::string path = own_executable();
  utsname kernel{};
  ::uname(&kernel);
  const std::string system = fmt::format("{} {} {}, glibc {}", kernel.sysname, kernel.release,
                                         kernel.machine, ::gnu_get_libc_version());
  found.lines = {fmt::format("{} at {}", version, path), system};
  found.facts = Value(Value::Map{{"version", version}, {"path", path}, {"system", system}});
  return found;
}

Finding probe_gpus() {
  Finding found{"gpus", "GPUs"};
  const char* allowed = std::getenv("CUDA_VISIBLE_DEVICES");
  found.facts = Value(
      Value::Map{{"visible", 0}, {"cuda_visible_devices", allowed != nullptr ? allowed : Value()}});
  if (!find_program("nvidia-smi"))
    return found.report(Verdict::absent, "nvidia-smi is not on PATH", "");
  const Answer answer = ask({{"nvidia-smi", "--query-gpu=driver_version,memory.total,name",
                              "--format=csv,noheader,nounits"}});
  if (!answer.error.empty()) {
    return found.report(Verdict::warning, answer.error,
                        "Jobs here get no GPU until 'nvidia-smi' works. Check the driver.");
  }
  list_gpus(found, answer.output);
  if (found.lines.empty()) return found.report(Verdict::absent, "nvidia-smi lists none", "");

  const int visible = static_cast<int>(launchers::visible_gpus().size());
  found.facts.put("visible", visible);
  found.lines.push_back(fmt::format(
      "driver {}; CUDA_VISIBLE_DEVICES{}", found.facts.at("driver").text(),
      allowed != nullptr ? fmt::format("={} leaves {}", allowed, visible) : " is not set"));
  if (visible == 0)
    found.report(Verdict::warning, "", "Unset CUDA_VISIBLE_DEVICES, or name a GPU in it.");
  return found;
}

Finding probe_trainer(int visible_gpus, bool is_needed) {
  Finding found{"trainer", "trainer"};
  const auto path = node::find_trainer();
  if (!path) {
    return found.report(is_needed ? Verdict::failed : Verdict::absent,
                        "'xrun train' cannot run on this machine", node::missing_trainer_advice());
  }
  found.facts.put("path", path->string());
  const Answer answer = ask({{*path, "--version"}}, 3 * probe_timeout);  // libtorch is large
  const auto build = answer.error.empty() ? parse_trainer_build(answer.output) : std::nullopt;
  if (!build) {
    found.lines.push_back(path->string() + " does not work");
    return found.report(Verdict::failed,
                        answer.error.empty() ? "it did not give its version" : answer.error,
                        "Install the trainer again, with the lib folder that comes with it.");
  }
  found.lines = {
      fmt::format("{} at {}", build->version, path->string()),
      fmt::format("libtorch {}; backends {}; sees {}", build->libtorch, join(build->backends, ", "),
                  counted(build->cuda_devices, "CUDA device"))};
  found.facts.put("version", build->version);
  found.facts.put("libtorch", build->libtorch);
  found.facts.put("backends", list_of(build->backends));
  found.facts.put("cuda_devices", build->cuda_devices);

  if (build->version != job::xrun_version()) {
    found.report(Verdict::warning, fmt::format("xrun itself is {}", job::xrun_version()),
                 "Install xrun and its trainer from one archive or one build.");
  }
  if (build->cuda_devices < visible_gpus) {
    const bool is_cuda_build = std::ranges::count(build->backends, "nccl") > 0;
    found.report(Verdict::warning, "xrun sees " + counted(visible_gpus, "GPU"),
                 is_cuda_build ? "Update the driver to one that this libtorch's CUDA supports."
                               : "This trainer was built without CUDA. Build one in a clone with "
                                 "XRUN_PRESET=cuda, or train with trainer.accelerator=cpu.");
  }
  return found;
}

}  // namespace xrun::cli::doctor
