// usage: config_fuzz [RUNS [SEED [TARGET...]]]
//
// Mutates each target's seeds, and goes on from the inputs that were accepted.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <random>
#include <set>

#include "tests/config/fuzz/targets.hpp"
#include "xrun/config/value.hpp"
#include "xrun/error.hpp"

namespace xrun::config {
namespace {

constexpr unsigned seconds_per_input = 60;
std::string current_input;  // escaped, for the signal handler

extern "C" void report_input_and_exit(int /*signal*/) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, current_input.data(), current_input.size());
  _exit(1);
}

std::string mutate(const std::vector<std::string>& corpus, std::mt19937& random) {
  std::string input = corpus[random() % corpus.size()];
  for (auto edits = 1 + random() % 2; edits > 0; --edits) {
    const std::string& donor = corpus[random() % corpus.size()];
    const std::size_t at = random() % (input.size() + 1);
    const std::size_t from = random() % (donor.size() + 1);
    const std::size_t length = random() % (random() % 2 == 0 ? 3 : 40);
    const std::string piece = random() % 8 == 0 ? std::string(1, static_cast<char>(random()))
                                                : donor.substr(from, length);
    input.replace(at, random() % 3, piece);
  }
  return input.substr(0, 400);
}

void fuzz(const FuzzTarget& target, unsigned long runs, unsigned long seed) {
  std::mt19937 random(seed);
  std::vector<std::string> corpus = target.seeds;
  unsigned long accepted = 0;
  for (unsigned long run = 0; run < runs; ++run) {
    const std::string input = mutate(corpus, random);
    current_input = fmt::format("{} failed on {}\n", target.name, Value(input).repr());
    alarm(seconds_per_input);
    try {
      target.run(input);
    } catch (const UsageError&) {
      continue;
    }
    if (++accepted % 8 == 0) corpus.push_back(input);
  }
  fmt::print("{}: {} inputs, {} accepted, no fault\n", target.name, runs, accepted);
}

}  // namespace
}  // namespace xrun::config

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): see below
  using namespace xrun::config;
  // An exception that escapes ends in abort(), as a sanitizer's finding does under `./dev fuzz`.
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE, SIGALRM})
    std::signal(signal, report_input_and_exit);
  const unsigned long runs = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 100'000;
  const unsigned long seed = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : std::random_device()();
  std::set<std::string> wanted(argv + std::min(argc, 3), argv + argc);
  const bool all = wanted.empty();
  fmt::print(stderr, "seed {}\n", seed);
  for (const FuzzTarget& target : fuzz_targets()) {
    if (wanted.erase(target.name) > 0 || all) fuzz(target, runs, seed);
  }
  if (wanted.empty() && runs > 0) return 0;
  fmt::print(stderr, "usage: config_fuzz [RUNS [SEED [yaml|override|interpolation|eval...]]]\n");
  return 2;
}
