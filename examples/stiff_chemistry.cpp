// A time-stepping code with arrays of its own, which hands its reaction rates and their Jacobian to symx.
//
// Each cell of a grid holds Robertson's three species. The rates are stiff, so a step is implicit, and
// Newton's method needs their derivatives. Only `compile_rates` and the line with `into` know of symx.
#include <array>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <symx/symx.hpp>
#include <vector>

namespace sx = symx;

namespace {

using Species = std::array<double, 3>;
using Matrix = std::array<Species, 3>;

/// From the species (cells, 3) and each cell's speed, the rates (cells, 3) and their Jacobians (cells, 3, 3).
sx::Function compile_rates() {
  const sx::Var species = sx::input(sx::DType::float64, {sx::dynamic, 3}, "species");
  const sx::Var speed = sx::vector<double>("speed");
  const auto in_one_cell = [](const sx::Vars& cell) {
    const sx::Var& y = cell[0];
    const sx::Var slow = 0.04 * y(0) - 1e4 * y(1) * y(2);
    const sx::Var fast = 3e7 * y(1) * y(1);
    const sx::Var rates = cell[1] * sx::stack({-slow, slow - fast, fast});
    return sx::Vars{rates, sx::jacobian(rates, y)};
  };
  return sx::function({species, speed}, sx::vmap(in_one_cell, {species, speed}));
}

double determinant(const Matrix& m) {
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
         m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
         m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

/// One Newton iteration on y - old - dt * rates(y) = 0, by Cramer's rule.
void improve(Species& y, const Species& old, const Species& rates, const Matrix& jacobian, double dt) {
  Matrix system{};
  Species residual{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) system[i][j] = (i == j ? 1 : 0) - dt * jacobian[i][j];
    residual[i] = y[i] - old[i] - dt * rates[i];
  }
  for (int j = 0; j < 3; ++j) {
    Matrix replaced = system;
    for (int i = 0; i < 3; ++i) replaced[i][j] = residual[i];
    y[j] -= determinant(replaced) / determinant(system);
  }
}

void simulate() {
  constexpr int kCells = 256;
  constexpr int kSteps = 4000;
  constexpr double kEnd = 40;
  std::vector<Species> species(kCells, {1, 0, 0});
  std::vector<Species> rates(kCells);
  std::vector<Matrix> jacobians(kCells);
  std::vector<double> speed(kCells);
  for (int cell = 0; cell < kCells; ++cell) speed[cell] = std::pow(10.0, cell / (kCells - 1.0));

  const sx::Function f = compile_rates();
  const sx::Array species_view = sx::Array::view(species[0].data(), {kCells, 3});
  const sx::Array rates_view = sx::Array::view(rates[0].data(), {kCells, 3});
  const sx::Array jacobians_view = sx::Array::view(jacobians[0][0].data(), {kCells, 3, 3});

  // The steps start short, for the fast transient.
  const auto time_at = [](int step) { return kEnd * std::pow(static_cast<double>(step) / kSteps, 3); };
  for (int step = 0; step < kSteps; ++step) {
    const std::vector<Species> old = species;
    const double dt = time_at(step + 1) - time_at(step);
    for (int iteration = 0; iteration < 2; ++iteration) {
      f.into({rates_view, jacobians_view}, species_view, speed);
      for (int cell = 0; cell < kCells; ++cell)
        improve(species[cell], old[cell], rates[cell], jacobians[cell], dt);
    }
  }
  std::cout << "device: " << sx::current_device() << "\n";
  for (const int cell : {0, kCells - 1})
    std::printf("speed %2.0f: %.4f %.3e %.4f\n", speed[cell], species[cell][0], species[cell][1],
                species[cell][2]);
}

}  // namespace

int main() {
  try {
    simulate();
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
