// Lets bench/search.py drive a sweeper with no jobs in between.
// usage: sweeper-oracle random|tpe SEED OVERRIDE...
// For each trial it prints the seconds that ask() took and the overrides, then reads a line with
// the loss of each objective. Given an empty line instead, it prints each key's share of the first
// loss's variance, and ends.

#include <chrono>
#include <iostream>
#include <iterator>
#include <sstream>

#include "base/text.hpp"
#include "results/fanova.hpp"
#include "runner/search/sampler.hpp"

namespace xrun::runner {

static void serve(const std::vector<std::string>& words) {
  const Space space = Space::of({true, config::parse_overrides({words.begin() + 2, words.end()})});
  const std::uint64_t seed = std::stoull(words.at(1));
  const auto sweeper =
      words.at(0) == "tpe" ? tpe_sampler(space, seed, 10) : random_sampler(space, seed);
  std::vector<Point> points;
  std::vector<double> scores;
  for (std::size_t trial = 0;; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    const Overrides swept = sweeper->ask(trial);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::cout << took.count() << ' ' << join(swept, " ") << '\n';
    std::string line;
    if (!std::getline(std::cin, line)) return;
    if (line.empty()) break;
    std::istringstream losses(line);
    const Result result = Result::of({std::istream_iterator<double>(losses), {}});
    sweeper->tell(trial, swept, result);
    points.push_back(space.point_of(swept));
    scores.push_back(result.loss);
  }
  for (const double share : results::variance_shares(points, scores)) std::cout << share << ' ';
  std::cout << '\n';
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
