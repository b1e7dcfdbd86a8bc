#include <cstdio>
#include <string>
#include <vector>

#include "trainer/rank_process.hpp"
#include "xrun/trainer/program.hpp"

int main(int argc, char** argv) {
  using namespace xrun::trainer;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) run_program(Catalog::built_in());
  if (words.size() == 2 && words[0] == "--all-reduce") run_all_reduce(words[1]);
  if (words.size() == 1 && words[0] == "--version") return std::puts(describe_build().c_str()) < 0;
  std::fputs("xrun-train: 'xrun train' starts this program. By hand it takes only --version.\n",
             stderr);
  return 2;
}
