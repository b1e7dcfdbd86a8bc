// An application that has four ranks do part of its work: counting the primes below a million.
//
//   primes [LAUNCHER]

#include <iostream>
#include <xrun/launch.hpp>

namespace {

bool is_prime(std::int64_t number) {
  for (std::int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

xrun::config::Value count_primes(const xrun::Rank& rank) {
  const std::int64_t below = rank.config.at("below").as_int();
  const std::int64_t end = below * (rank.rank + 1) / rank.world_size;
  std::int64_t count = 0;
  for (std::int64_t number = below * rank.rank / rank.world_size; number < end; ++number) {
    count += is_prime(number) ? 1 : 0;
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) try {
  xrun::init({{"count_primes", count_primes}});

  const xrun::LaunchResult result = xrun::launch(
      "count_primes",
      {.ranks = 4, .config = {{"below", 1'000'000}}, .launcher = argc > 1 ? argv[1] : "local"});
  if (!result.succeeded()) {
    std::cerr << result.error << "; see 'xrun logs " << result.id << "'\n";
    return 1;
  }
  std::int64_t total = 0;
  for (const xrun::RankResult& rank : result.ranks) total += rank.value->as_int();
  std::cout << total << " primes\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
