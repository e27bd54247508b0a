// Solves Poisson's equation on a square that is cut into blocks. The whole iteration is one call.
#include <symx/symx.hpp>

#include "support/mpi_program.hpp"

namespace sx = symx;
namespace mpi = symx::mpi;

namespace {

constexpr std::string_view kUsage =
    "[SIDE]\n"
    "Run it under mpirun. It finds the sag of a square membrane under an even load, by conjugate gradients.";

constexpr double kTolerance = 1e-9;

struct Poisson {
  mpi::Communicator grid;

  /// Minus the Laplacian, with zeros beyond the edges.
  sx::Var apply(const sx::Var& u) const {
    const sx::Var p = with_halo(grid, u, 1);
    const auto before = sx::slice(sx::none, -2), middle = sx::slice(1, -1), after = sx::slice(2, sx::none);
    return 4 * u - p(before, middle) - p(after, middle) - p(middle, before) - p(middle, after);
  }

  sx::Var dot(const sx::Var& a, const sx::Var& b) const { return all_reduce(grid, sum(a * b)); }

  /// The solution, and the number of steps.
  sx::Vars solve(const sx::Var& b) const {
    const sx::Var first = dot(b, b);
    const auto is_open = [&](const sx::Vars& s) { return s[4] > kTolerance * kTolerance * first; };
    const auto step = [&](const sx::Vars& s) {
      const sx::Var &x = s[0], &steps = s[1], &r = s[2], &p = s[3], &norm = s[4];
      const sx::Var q = apply(p), alpha = norm / dot(p, q);
      const sx::Var rest = r - alpha * q, next = dot(rest, rest);
      return sx::Vars{x + alpha * p, steps + 1, rest, rest + next / norm * p, next};
    };
    const sx::Vars last = sx::while_loop({zeros_like(b), 0, b, b, first}, is_open, step);
    return {last[0], last[1]};
  }
};

void run(const examples::Arguments& arguments) {
  const auto side =
      static_cast<std::int64_t>(arguments.empty() ? 199 : examples::parse_count(arguments[0], "rows", 10000));
  const Poisson poisson{examples::make_grid(false)};
  const mpi::Communicator& grid = poisson.grid;

  const sx::Var b = sx::matrix<double>("b");
  const sx::Vars solved = poisson.solve(b);
  const sx::Var residual = b - poisson.apply(solved[0]);
  const auto f = sx::function({b}, {solved[1], all_reduce(grid, max(solved[0]), mpi::Reduction::max),
                                    sqrt(poisson.dot(residual, residual) / poisson.dot(b, b))});

  const std::int64_t rows = grid.block(side, 0).count, columns = grid.block(side, 1).count;
  const double spacing = 1 / static_cast<double>(side + 1);
  const sx::Outputs got = f(sx::Array(std::vector(rows * columns, spacing * spacing), {rows, columns}));
  std::cout << "device: " << sx::current_device() << "\nranks: " << grid.size()
            << "\nsteps: " << got[0].item<std::int64_t>() << "\ngreatest sag: " << got[1].item<double>()
            << '\n';
  examples::check_error("relative residual", got[2].item<double>(), 100 * kTolerance);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_mpi_main(
      argc, argv, {.name = "mpi_conjugate_gradients", .usage = kUsage, .most_arguments = 1, .run = run});
}
