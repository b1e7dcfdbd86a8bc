#include "cli/doctor/probes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/scope/scope_exit.hpp>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "base/host.hpp"
#include "base/text.hpp"
#include "job/json.hpp"
#include "launchers/gpus.hpp"
#include "node/program.hpp"
#include "results/index_file.hpp"
#include "runner/programs/trainer_build.hpp"
#include "xrun/config/json.hpp"
#include "xrun/error.hpp"
#include "xrun/job/layout.hpp"

namespace xrun::cli::doctor {
namespace {

namespace fs = std::filesystem;
using config::Value;

constexpr const char* choose_another_root = "Name another folder in XRUN_ROOT or xrun.root.";
constexpr std::uintmax_t little_space = 1 << 30;

// Reads nvidia-smi's lines of driver, memory in MiB and name.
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

std::string file_system_type(const Path& folder) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "r"),
                                                    ::endmntent);
  const Path place = fs::canonical(folder);
  std::string type = "unknown";
  Path deepest;
  while (const mntent* mount = table ? ::getmntent(table.get()) : nullptr) {
    if (!is_within(place, mount->mnt_dir) || !is_within(mount->mnt_dir, deepest)) continue;
    deepest = mount->mnt_dir;
    type = mount->mnt_type;
  }
  return type;
}

void examine_root(Finding& found, const Path& root) {
  Path existing = root;
  for (; !fs::exists(existing); existing = existing.parent_path()) {
    if (fs::is_symlink(existing)) throw Error(existing.string() + " is a link that leads nowhere");
  }
  if (existing != root) found.lines.back() += " (not made yet)";
  const std::string type = file_system_type(existing);
  const std::uintmax_t free = fs::space(existing).available;
  found.facts.put("type", type);
  found.facts.put("free_bytes", static_cast<std::int64_t>(free));
  found.facts.put("writable", false);
  found.lines.push_back(fmt::format("{}, {} free", type, format_bytes(static_cast<double>(free))));

  // This folder stands in for the root, on the same file system.
  const Path folder = existing / (".xrun-doctor-" + random_hex(6));
  if (::mkdir(folder.c_str(), 0700) != 0) throw_system_error("write in " + existing.string());
  std::error_code ignored;
  const boost::scope::scope_exit remove_folder([&] { fs::remove_all(folder, ignored); });
  const Path file = folder / "file";
  for (const char* text : {"first", "second"}) write_atomically(file, text);
  if (read_file(file) != "second") throw Error("a rename did not replace the old file");
  found.facts.put("writable", true);

  const Fd holder = open_file(file, O_RDWR);
  const bool locks_work =
      try_lock(holder, Lock::exclusive) && !try_lock(open_file(file, O_RDWR), Lock::exclusive);
  const bool is_remote = results::is_on_network(folder);
  found.facts.put("locks", locks_work);
  found.facts.put("network", is_remote);
  found.lines.back() += fmt::format(", {}; writing{} work{}", is_remote ? "on a network" : "local",
                                    locks_work ? ", rename and locks" : " and rename",
                                    is_remote ? " on this machine" : "");

  const Path own = job::database_file(root);
  const bool is_inside =
      !is_remote && locks_work && (!fs::exists(own) || ::access(own.c_str(), W_OK) == 0);
  const Path index_folder = is_inside ? root : private_local_dir();
  found.facts.put("index_folder", index_folder.string());
  found.lines.push_back(is_inside ? "the index is xrun.db in that folder"
                                  : "the index is on this machine, in " + index_folder.string());
  if (!locks_work) {
    found.report(
        Verdict::warning,
        "locks do not work, so commands cannot tell whether a job of this machine is alive",
        "Have it mounted with locks (on Lustre: flock), or use another folder.");
  }
  if (free < little_space)
    found.report(Verdict::warning, "there is little room for checkpoints", choose_another_root);
}

constexpr std::size_t title_width = 12;
constexpr std::size_t verdict_width = 9;
constexpr std::size_t text_width = 100 - title_width - verdict_width;

std::pair<const char*, Colour> style_of(Verdict verdict) {
  constexpr auto styles =
      std::to_array<std::pair<const char*, Colour>>({{"ok", Colour::green},
                                                     {"absent", Colour::dim},
                                                     {"skipped", Colour::dim},
                                                     {"warning", Colour::yellow},
                                                     {"failed", Colour::red}});
  return styles.at(static_cast<std::size_t>(verdict));
}

// Breaks between words, but not within the quotes around a command, which is there to be copied.
std::vector<std::string> wrapped(const std::string& text, const std::string& lead) {
  std::vector<std::string> lines{lead};
  std::string piece;
  const auto words = split(printable(text), ' ');
  for (const std::string& word : words) {
    piece += word;
    const bool is_open = piece.starts_with('\'') && std::ranges::count(piece, '\'') == 1;
    if (is_open && &word != &words.back()) {
      piece += ' ';
      continue;
    }
    if (lines.back().size() > lead.size()) {
      if (width_of(lines.back()) + width_of(piece) < text_width) {
        lines.back() += ' ';
      } else {
        lines.emplace_back(std::max<std::size_t>(lead.size(), 2), ' ');
      }
    }
    lines.back() += std::exchange(piece, "");
  }
  return lines;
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
  if (const auto& amds = launchers::visible_gpus(); !amds.empty() && !amds[0].amd_folder.empty()) {
    found.facts.put("visible", static_cast<int>(amds.size()));
    found.lines.push_back(counted(amds.size(), "GPU") + " of AMD's, which the trainer cannot use");
    return found;
  }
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
  const auto build =
      answer.error.empty() ? runner::TrainerBuild::parse(answer.output) : std::nullopt;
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
  if (visible_gpus > 0 && !build->cuda_problem.empty()) found.lines.push_back(build->cuda_problem);
  if (build->cuda_devices < visible_gpus) {
    found.report(Verdict::warning, "xrun sees " + counted(visible_gpus, "GPU"),
                 build->has_cuda()
                     ? "Update the driver to one that this libtorch's CUDA supports."
                     : "This trainer was built without CUDA. Build one in a clone with "
                       "XRUN_PRESET=cuda, or train with trainer.accelerator=cpu.");
  }
  return found;
}

Finding probe_root(const Path& root) {
  Finding start{"runs", "runs", Verdict::ok, {root}};
  start.facts.put("path", root.string());
  // A call to a file server that is down never returns, so the check runs in a thread that this one
  // can abandon.
  std::packaged_task<Finding()> examination([found = start, root]() mutable {
    try {
      examine_root(found, root);
    } catch (const std::exception& error) {
      found.report(Verdict::failed, error.what(), choose_another_root);
    }
    return found;
  });
  auto result = examination.get_future();
  std::thread examiner(std::move(examination));
  if (result.wait_for(probe_timeout) == std::future_status::ready) {
    examiner.join();
    return result.get();
  }
  examiner.detach();
  return start.report(
      Verdict::failed,
      fmt::format("its file system gave no answer within {} s", probe_timeout.count()),
      choose_another_root);
}

std::string render(const Finding& finding, const Screen& screen) {
  const auto [word, colour] = style_of(finding.verdict);
  std::string margin = fmt::format("{:<{}}", finding.title, title_width) +
                       screen.paint(fmt::format("{:<{}}", word, verdict_width), colour);
  std::string text;
  const auto add = [&](const std::vector<std::string>& lines) {
    for (const std::string& line : lines)
      text += std::exchange(margin, std::string(title_width + verdict_width, ' ')) + line + '\n';
  };
  for (const std::string& line : finding.lines) add(wrapped(line, ""));
  for (const std::string& remedy : finding.remedies) add(wrapped(remedy, "-> "));
  return text;
}

std::string render_json(const std::vector<Finding>& findings) {
  Value all(Value::Map{{"ok", std::ranges::none_of(findings, &Finding::has_failed)}});
  for (const Finding& finding : findings) {
    Value one(Value::Map{{"status", style_of(finding.verdict).first},
                         {"lines", list_of(finding.lines)},
                         {"remedies", list_of(finding.remedies)}});
    for (const auto& [key, value] : finding.facts.as_map()) one.put(key, value);
    all.put(finding.key, one);
  }
  return config::to_json(all) + '\n';
}

}  // namespace xrun::cli::doctor
