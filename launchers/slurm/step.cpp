#include <fmt/format.h>
#include <unistd.h>

#include "base/text.hpp"
#include "launchers/slurm/client.hpp"
#include "launchers/slurm/helpers.hpp"
#include "node/program.hpp"
#include "node/supervisor.hpp"

namespace xrun::launchers::slurm {
namespace {

constexpr Seconds time_to_reach_all_nodes{600};

Words srun(const Words& words) {
  Words argv{"srun",
             "--ntasks=" + environment_variable("SLURM_JOB_NUM_NODES"),
             "--ntasks-per-node=1",
             "--export=ALL",
             "--cpu-bind=none",
             "--kill-on-bad-exit=0"};  // supervisors stop each other, with grace
  // Slurm 22.05 and 23.02 do not pass this one on from sbatch.
  if (const std::string cpus = environment_variable("SLURM_CPUS_PER_TASK"); !cpus.empty()) {
    argv.push_back("--cpus-per-task=" + cpus);
  }
  argv.insert(argv.end(), words.begin(), words.end());
  return argv;
}

std::string call_in_job(const Words& argv) {
  return call(argv, time_to_reach_all_nodes, current_environment());
}

bool all_nodes_see(const Path& program, const Path& spec_file) {
  const char* script = R"([ -x "$0" ] && [ -r "$1" ] || echo unseen)";
  return !contains(call_in_job(srun({"sh", "-c", script, program, spec_file})), "unseen");
}

// Returns the private folder that holds the copies, which has the same path on each node.
Path broadcast(const job::JobSpec& spec, const Path& spec_file) {
  namespace fs = std::filesystem;
  const Path folder = fs::temp_directory_path() / ("xrun-" + random_hex(12));
  // An installed xrun finds its libraries beside its own folder.
  const Path libraries = fs::weakly_canonical(own_executable().parent_path().parent_path() / "lib");
  const char* script = R"(umask 077 && mkdir -p "$0/bin" && ln -sfn "$1" "$0/lib")";
  call_in_job(srun({"sh", "-c", script, folder, libraries}));
  const auto send = [&](const Path& file, const Path& name) {
    call_in_job({"sbcast", "--force", file, folder / name});
  };
  send(spec_file, "spec.json");
  send(spec.meeting.token_file, "token");
  send(own_executable(), "bin/xrun");
  // A node may not see the installation either. xrun also looks for its libraries beside itself.
  std::error_code not_installed;
  for (const auto& entry : fs::recursive_directory_iterator(libraries / "xrun", not_installed)) {
    const Path name = entry.path().filename();
    if (contains(name.string(), ".so")) send(entry.path(), "bin" / name);
  }
  const auto trainer = spec.uses_trainer() ? node::find_trainer() : std::nullopt;
  if (trainer) send(*trainer, Path("bin") / job::trainer_program);
  return folder;
}

std::string first_host() {
  const std::string hosts =
      call_in_job({"scontrol", "show", "hostnames", environment_variable("SLURM_JOB_NODELIST")});
  return hosts.substr(0, hosts.find('\n'));
}

}  // namespace

Words prepare_step(const job::JobSpec& spec, const Path& spec_file) {
  const Path program = own_executable();
  Words task{program, "slurm-node", "--spec", spec_file};
  if (spec.resources.nodes == 1) return srun(task);
  if (!all_nodes_see(program, spec_file)) {
    const Path folder = broadcast(spec, spec_file);
    task = {folder / "bin/xrun", "slurm-node", "--spec", folder / "spec.json", "--copy"};
  }
  task.insert(task.end(), {"--endpoint", first_host()});
  if (spec.resources.elastic()) {
    task.insert(task.begin(), {"--no-kill", "--wait=0"});
  } else {
    // If a supervisor cannot start, srun ends the others before launcher.join_timeout would.
    constexpr double time_to_notice_a_loss = 40;
    task.insert(task.begin(),
                fmt::format("--wait={:.0f}", spec.resources.grace.count() + time_to_notice_a_loss));
  }
  return srun(task);
}

int run_step_task(const Words& words) {
  const auto rank = parse_index(environment_variable("SLURM_NODEID"));
  if (!rank) throw UsageError("this command is for the batch scripts of launcher=slurm");
  // Slurm holds the job's cores and GPUs, so any descriptor will do as their reservation.
  for (const int fd : {node::lifeline_fd, node::reservation_fd}) {
    if (::dup2(STDIN_FILENO, fd) < 0) throw_system_error("read the task's input");
  }
  const Path spec_file = option_in(words, "--spec");
  const int status =
      node::run_node({spec_file, option_in(words, "--endpoint"), true}, static_cast<int>(*rank));
  const Path folder = spec_file.parent_path();
  if (std::ranges::count(words, "--copy") > 0 && folder.filename().string().starts_with("xrun-")) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
  return status;
}

}  // namespace xrun::launchers::slurm
