// A whole xrun app: gradient descent on Rosenbrock's valley.
//
//   descent -m lr=0.001,0.0003 method=plain,heavy_ball
//   descent ls --sort loss

#include <cmath>
#include <fstream>
#include <stdexcept>
#include <xrun/main.hpp>

namespace {

void descend(const xrun::Rank& rank) {
  const double lr = rank.config.at("lr").as_double();
  const double momentum = rank.config.at("method.momentum").as_double();
  double x = rank.config.at("start.0").as_double();
  double y = rank.config.at("start.1").as_double();
  double speed_x = 0;
  double speed_y = 0;
  for (std::int64_t step = 1; step <= rank.config.at("steps").as_int(); ++step) {
    speed_x = momentum * speed_x - 2 * (1 - x) - 400 * x * (y - x * x);
    speed_y = momentum * speed_y + 200 * (y - x * x);
    x -= lr * speed_x;
    y -= lr * speed_y;
    const double loss = std::pow(1 - x, 2) + 100 * std::pow(y - x * x, 2);
    if (!std::isfinite(loss)) throw std::runtime_error("the descent diverged; lower lr");
    if (step % 100 == 0) rank.log(step, {{"loss", loss}});
  }
  if (rank.rank == 0) std::ofstream(rank.output_dir / "minimum.txt") << x << ' ' << y << '\n';
}

}  // namespace

int main(int argc, char** argv) { return xrun::main(argc, argv, descend); }
