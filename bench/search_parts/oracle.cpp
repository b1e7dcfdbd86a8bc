// Lets bench/search.py drive a sweeper with no jobs in between.
// usage: sweeper-oracle random|tpe SEED OVERRIDE...
// For each trial it prints the seconds that ask() took and the overrides, then reads the loss.

#include <chrono>
#include <iostream>

#include "base/text.hpp"
#include "runner/search/sampler.hpp"

namespace xrun::runner {

static void serve(const std::vector<std::string>& words) {
  const Space space = Space::of({true, config::parse_overrides({words.begin() + 2, words.end()})});
  const std::uint64_t seed = std::stoull(words.at(1));
  const auto sweeper =
      words.at(0) == "tpe" ? tpe_sampler(space, seed, 10) : random_sampler(space, seed);
  for (std::size_t trial = 0; std::cin; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    const Overrides swept = sweeper->ask(trial);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::cout << took.count() << ' ' << join(swept, " ") << '\n';
    Result result;
    if (std::cin >> result.loss) sweeper->tell(trial, swept, result);
  }
}

}  // namespace xrun::runner

int main(int argc, char** argv) {
  try {
    xrun::runner::serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
