#include "node/meter.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/host.hpp"
#include "base/text.hpp"
#include "node/clock.hpp"
#include "xrun/error.hpp"

namespace xrun::node {
namespace {

constexpr int answer_fd = 3;
constexpr Seconds first_sample_after{2};
constexpr Seconds shortest_interval{10};
// A sample of many or large processes is dear, so the next one waits this many times as long.
constexpr double rest_for_each_second = 400;

void add_process(message::Usage& usage, pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  // After the name, fields 12 to 15 are its own times and those of the children that it has reaped.
  const std::vector<std::string> fields = split(line.substr(line.rfind(')') + 1), ' ');
  for (std::size_t i = 12; i <= 15 && i < fields.size(); ++i) {
    usage.cpu_seconds += static_cast<double>(parse_index(fields[i]).value_or(0)) /
                         static_cast<double>(::sysconf(_SC_CLK_TCK));
  }
  // Its proportional share counts a page once that ranks and their data loaders have in common.
  std::ifstream memory(fmt::format("/proc/{}/smaps_rollup", pid));
  for (std::string word; memory >> word;) {
    if (double kibibytes = 0; word == "Pss:" && memory >> kibibytes)
      usage.memory += kibibytes * 1024;
  }
}

// The few calls of NVIDIA's management library that are needed. Each returns 0 if it succeeds.
class Nvml {
 public:
  Nvml() : is_ready_(library_ != nullptr && call("nvmlInit_v2")) {}

  // `name` is an entry of CUDA_VISIBLE_DEVICES.
  void add_gpu(message::Usage& usage, const std::string& name) const {
    void* device = nullptr;
    const auto index = parse_index(name);
    if (!is_ready_ ||
        !(index ? call("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(*index), &device)
                : call("nvmlDeviceGetHandleByUUID", name.c_str(), &device)))
      return;
    if (Utilization now; call("nvmlDeviceGetUtilizationRates", device, &now))
      usage.gpu_percents.push_back(now.gpu);
    if (Memory now; call("nvmlDeviceGetMemoryInfo", device, &now))
      usage.gpu_memory = std::max(usage.gpu_memory, static_cast<double>(now.used));
  }

 private:
  struct Utilization {
    unsigned gpu = 0;
    unsigned memory = 0;
  };
  struct Memory {
    std::uint64_t total = 0;
    std::uint64_t free = 0;
    std::uint64_t used = 0;
  };

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    return function != nullptr && function(arguments...) == 0;
  }

  void* library_ = ::dlopen("libnvidia-ml.so.1", RTLD_NOW);
  bool is_ready_;
};

message::Usage measure(const std::vector<pid_t>& programs, int gpus) {
  message::Usage usage;
  for (const pid_t pid : with_descendants(programs)) add_process(usage, pid);
  if (gpus == 0) return usage;
  const Nvml nvml;
  const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string> names = split(visible, ',');
  for (int i = 0; i < gpus && (visible.empty() || i < std::ssize(names)); ++i)
    nvml.add_gpu(usage, visible.empty() ? std::to_string(i) : names[i]);
  return usage;
}

}  // namespace

Meter::Meter(EventLoop& loop, Reaper& reaper, int gpus, Handlers handlers)
    : loop_(loop),
      reaper_(reaper),
      gpus_(gpus),
      handlers_(std::move(handlers)),
      last_time_(Clock::steady_time()),
      timer_(loop.after(first_sample_after, [this] { sample(); })) {}

void Meter::sample() try {
  Pipe pipe = make_pipe();
  const auto work = [programs = handlers_.programs(), gpus = gpus_] {
    const std::string text = message::encode(measure(programs, gpus));
    return ::write(answer_fd, text.data(), text.size()) > 0 ? 0 : 1;
  };
  const auto on_exit = [this, alive = std::weak_ptr(alive_)](ExitStatus child) {
    if (!alive.expired()) take(child);
  };
  reaper_.spawn(
      {.argv = {own_executable(), "meter"}, .descriptors = {-1, -1, -1, pipe.write.get()}}, on_exit,
      work);
  answer_ = std::move(pipe.read);
} catch (const Error&) {
  timer_ = loop_.after(shortest_interval, [this] { sample(); });  // no job fails for a sample
}

void Meter::take(const ExitStatus& child) {
  timer_ =
      loop_.after(std::max(shortest_interval, Seconds(child.cpu_seconds * rest_for_each_second)),
                  [this] { sample(); });
  if (!child.succeeded()) return;
  std::string text(std::size_t{1} << 14, '\0');
  text.resize(std::max<ssize_t>(0, ::read(answer_.get(), text.data(), text.size())));
  std::string_view bytes = text;
  auto usage = std::get<message::Usage>(message::decode(bytes).value_or(message::Usage()));
  const Seconds now = Clock::steady_time();
  const double spent = usage.cpu_seconds - std::exchange(last_cpu_seconds_, usage.cpu_seconds);
  usage.cores = std::max(0.0, spent) / (now - std::exchange(last_time_, now)).count();
  handlers_.on_sample(usage);
}

}  // namespace xrun::node
