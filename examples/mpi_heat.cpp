// The heat equation on a periodic square that is cut into blocks, one to a rank, and a gradient through it.
#include <symx/symx.hpp>

#include <cmath>
#include <numbers>

#include "support/mpi_program.hpp"

namespace sx = symx;
namespace mpi = symx::mpi;
using std::numbers::pi;

namespace {

constexpr std::string_view kUsage =
    "[SIDE [STEPS]]\n"
    "Run it under mpirun. It lets a wave of heat fade, and checks that against the exact answer.";

constexpr double kRate = 0.2;

sx::Var laplacian(const mpi::Communicator& grid, const sx::Var& u) {
  const sx::Var p = with_halo(grid, u, 1);
  const auto before = sx::slice(sx::none, -2), middle = sx::slice(1, -1), after = sx::slice(2, sx::none);
  return p(before, middle) + p(after, middle) + p(middle, before) + p(middle, after) - 4 * u;
}

/// This rank's part of one period of a sine along an axis.
sx::Array wave(const mpi::Communicator& grid, std::int64_t side, int axis) {
  const mpi::Block own = grid.block(side, axis);
  std::vector<double> values;
  for (std::int64_t i = own.start; i < own.start + own.count; ++i)
    values.push_back(std::sin(2 * pi * static_cast<double>(i) / static_cast<double>(side)));
  return values;
}

void run(const examples::Arguments& arguments) {
  const auto side = static_cast<std::int64_t>(
      arguments.empty() ? 200 : examples::parse_count(arguments[0], "rows", 100000, 3));
  const std::size_t steps =
      arguments.size() < 2 ? 500 : examples::parse_count(arguments[1], "steps", 1000000);
  const mpi::Communicator grid = examples::make_grid(true);

  const sx::Var down = sx::vector<double>("down"), across = sx::vector<double>("across"),
                rate = sx::scalar<double>("rate");
  const auto step = [&](const sx::Vars& s, const sx::Var&) {
    return sx::Vars{s[0] + rate * laplacian(grid, s[0])};
  };
  const sx::Var u = sx::repeat(steps, {outer(down, across)}, step)[0];
  // Each rank's share of the energy is its cost. The rate is every rank's, so its gradients add up.
  const sx::Var share = 4 * sum(u * u) / (side * side);
  const auto f =
      sx::function({down, across, rate}, {all_reduce(grid, share), all_reduce(grid, grad(share, rate))});
  const sx::Outputs got = f(wave(grid, side, 0), wave(grid, side, 1), kRate);

  // The wave is an eigenvector of the stencil.
  const double eigenvalue = 4 * std::cos(2 * pi / static_cast<double>(side)) - 4,
               factor = 1 + kRate * eigenvalue;
  const double power = 2 * static_cast<double>(steps);
  const double energy = got[0].item<double>(), slope = got[1].item<double>();
  std::cout << "device: " << sx::current_device() << "\nranks: " << grid.size() << "\nenergy left: " << energy
            << "\nits derivative in the rate: " << slope << '\n';
  examples::check_error("error of the energy", std::abs(energy - std::pow(factor, power)), 1e-10);
  examples::check_error("error of the derivative",
                        std::abs(slope - power * eigenvalue * std::pow(factor, power - 1)), 1e-9);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_mpi_main(argc, argv,
                                {.name = "mpi_heat", .usage = kUsage, .most_arguments = 2, .run = run});
}
