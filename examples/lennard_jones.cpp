// Finds the forces among particles as the gradient of a pair potential that is an ordinary C++ template.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <stdexcept>

#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;

namespace {

constexpr std::string_view kUsage =
    "[PARTICLES]\n"
    "Prints the Lennard-Jones energy of particles on a jittered lattice, and checks their forces.\n"
    "The default is 20000 particles.";

constexpr std::size_t kMostParticles = 1'000'000;
constexpr std::size_t kMostChecked = 20;
// Forces reach about 50, and the differences that check them are good to about 1e-8.
constexpr double kTolerance = 1e-6;

/// In units of the well's depth and the particles' diameter. T is double or sx::Var.
template <class T>
T potential(T r) {
  using std::pow;
  return 4 * (pow(r, -12) - pow(r, -6));
}

/// Takes positions, and returns the energy and the forces. The formula has N by N values, but each is
/// computed inside the sum that needs it, and none is stored.
sx::Function make_energy_and_forces() {
  const sx::Var x = sx::input(sx::DType::float64, {sx::dynamic, 3}, "x");
  const sx::Var r = sqrt(sum(square(x(sx::all, sx::newaxis) - x), 2));
  const sx::Var i = arange(x.shape(0));

  // A particle's potential with itself is not a number. `where` keeps it out of the gradient too.
  const sx::Var energy = sum(where(i(sx::all, sx::newaxis) == i, 0, potential(r))) / 2;
  return sx::function({x}, {energy, -grad(energy, x)});
}

/// Three coordinates for each particle, near the points of a cubic lattice.
std::vector<double> jittered_lattice(std::size_t particles) {
  constexpr double kSpacing = 1.12, kJitter = 0.05;
  std::size_t side = 1;
  while (side * side * side < particles) ++side;

  std::mt19937_64 random(1);
  std::vector<double> positions;
  for (std::size_t i = 0; i < particles; ++i) {
    for (const std::size_t point : {i % side, i / side % side, i / side / side}) {
      positions.push_back(kSpacing * static_cast<double>(point) +
                          examples::uniform(random, -kJitter, kJitter));
    }
  }
  return positions;
}

/// One component of the force on particle i, by central differences of the same template.
double force_by_plain_loop(const std::vector<double>& x, std::size_t i, std::size_t axis) {
  constexpr double kStep = 1e-6;
  double force = 0;
  for (std::size_t j = 0; j < x.size() / 3; ++j) {
    if (j == i) continue;
    const double r =
        std::hypot(x[3 * i] - x[3 * j], x[3 * i + 1] - x[3 * j + 1], x[3 * i + 2] - x[3 * j + 2]);
    const double slope = (potential(r + kStep) - potential(r - kStep)) / (2 * kStep);
    force -= slope * (x[3 * i + axis] - x[3 * j + axis]) / r;
  }
  return force;
}

void check_forces(const std::vector<double>& positions, const std::vector<double>& forces) {
  const std::size_t particles = positions.size() / 3, checked = std::min(particles, kMostChecked);
  double largest = 0;
  for (std::size_t sample = 1; sample <= checked; ++sample) {
    const std::size_t i = sample * particles / checked - 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double difference = std::abs(forces[3 * i + axis] - force_by_plain_loop(positions, i, axis));
      if (std::isnan(difference) || difference > kTolerance) {
        throw std::runtime_error("the force on particle " + std::to_string(i) +
                                 " differs from the plain loop's by " + std::to_string(difference));
      }
      largest = std::max(largest, difference);
    }
  }
  std::cout << "forces: " << checked << " checked against a plain loop, and within " << std::setprecision(2)
            << largest << '\n';
}

void run(const examples::Arguments& arguments) {
  const std::size_t particles =
      examples::parse_count(arguments.empty() ? "20000" : arguments[0], "particles", kMostParticles);
  const std::vector<double> positions = jittered_lattice(particles);
  const sx::Outputs result = make_energy_and_forces()(sx::Array(positions, {particles, 3}));

  std::cout << "particles: " << particles << '\n'
            << "device: " << sx::current_device() << '\n'
            << "energy: " << std::setprecision(10) << result[0].item<double>() << '\n';
  check_forces(positions, result[1].to_vector<double>());
  std::cout << "peak memory: " << std::fixed << std::setprecision(1)
            << static_cast<double>(sx::counters().peak_bytes) / 1e6 << " MB\n";
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "lennard_jones", .usage = kUsage, .most_arguments = 1, .run = run});
}
