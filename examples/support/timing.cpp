// Times a call, and an operation on matrices of growing size on the CPU and on a GPU.
#include "timing.hpp"

#include <symx/flags.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <limits>

#include "program.hpp"

namespace examples {
namespace {

namespace sx = symx;
using Arrays = std::vector<sx::Array>;

constexpr std::size_t kSmallestSize = 8;

/// Where the operation runs, and where its arguments and its result are kept.
struct Entrant {
  std::string_view name;
  sx::Device runs_on, data_on;
  std::vector<double> times{};
};

/// Adds the entrant's time, and returns its error.
double run(const Contest& contest, Entrant& entrant, const sx::Outputs& made) {
  Arrays arguments;
  for (std::size_t i = 0; i < made.count(); ++i) arguments.push_back(made[i].to(entrant.data_on));
  sx::Array result;
  {
    const sx::Flags on_device("device=" + to_string(entrant.runs_on));
    entrant.times.push_back(
        milliseconds([&] { result = contest.operation.call(arguments).only().to(entrant.data_on); }));
  }
  arguments.push_back(result);
  return contest.measure_error.call(arguments).item<double>();
}

void print_crossover(const std::vector<std::size_t>& sizes, const Entrant& cpu, const Entrant& gpu) {
  std::size_t first_win = sizes.size();
  while (first_win > 0 && gpu.times[first_win - 1] < cpu.times[first_win - 1]) --first_win;
  std::cout << "crossover, " << gpu.name << ": ";
  if (first_win == sizes.size()) {
    std::cout << "none, the CPU is faster at " << sizes.back() << '\n';
    return;
  }
  if (first_win == 0) {
    std::cout << "at or below " << sizes[0];
  } else {
    std::cout << "between " << sizes[first_win - 1] << " and " << sizes[first_win];
  }
  std::cout << ", and " << std::setprecision(1) << cpu.times.back() / gpu.times.back()
            << " times as fast as the CPU at " << sizes.back() << '\n';
}

}  // namespace

double milliseconds(const std::function<void()>& work) {
  constexpr int kFewestRuns = 2;
  constexpr double kLeastTotal = 50;
  work();
  sx::synchronize();
  double best = std::numeric_limits<double>::infinity(), total = 0;
  for (int runs = 0; runs < kFewestRuns || total < kLeastTotal; ++runs) {
    const auto start = std::chrono::steady_clock::now();
    work();
    sx::synchronize();
    const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
    total += taken.count();
  }
  return best;
}

sx::Device chosen_gpu() { return sx::current_device().is_gpu() ? sx::current_device() : sx::Device::gpu(); }

void compare_devices(const Contest& contest, std::size_t largest_size) {
  const sx::Device cpu = sx::Device::cpu();
  std::vector<Entrant> entrants{{"CPU", cpu, cpu}};
  if (sx::current_device().is_gpu() || sx::gpu_count() > 0) {
    const sx::Device gpu = chosen_gpu();
    entrants.push_back({"GPU", gpu, gpu});
    entrants.push_back({"GPU with transfers", gpu, cpu});
    std::cout << "device: " << gpu << ", against the CPU\n";
  } else {
    std::cout << "device: cpu alone. There is no GPU, so there is no crossover to find.\n";
  }
  const auto column = [](const Entrant& entrant) {
    return std::setw(std::max<int>(entrant.name.size() + 2, 12));
  };
  std::cout << "times in milliseconds\n   size" << std::fixed << std::setprecision(4);
  for (const Entrant& entrant : entrants) std::cout << column(entrant) << entrant.name;
  std::cout << '\n';

  const sx::Flags on_cpu("device=cpu");
  std::vector<std::size_t> sizes;
  double largest_error = 0;
  for (std::size_t size = kSmallestSize; sizes.empty() || sizes.back() < largest_size; size *= 2) {
    sizes.push_back(std::min(size, largest_size));
    const sx::Outputs arguments = contest.make_arguments(sizes.back());
    for (Entrant& entrant : entrants) {
      const double error = run(contest, entrant, arguments);
      if (std::isnan(error) || error > largest_error) largest_error = error;
    }
    std::cout << std::setw(7) << sizes.back();
    for (const Entrant& entrant : entrants) std::cout << column(entrant) << entrant.times.back();
    std::cout << '\n' << std::flush;
  }
  for (std::size_t i = 1; i < entrants.size(); ++i) print_crossover(sizes, entrants[0], entrants[i]);
  check_error("largest relative error", largest_error, contest.tolerance);
}

}  // namespace examples
