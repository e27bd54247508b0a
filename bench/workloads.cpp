// Times the programs of workloads.py, written for symx as plainly, and prints the JSON lines of peers.py.
//
// Point cache_dir in SYMX_FLAGS at an empty folder to have `first_call` include compiling.
#include <symx/symx.hpp>

#include <cmath>
#include <functional>
#include <iostream>
#include <set>
#include <sstream>

#include "harness.hpp"
#include "lorenz.hpp"

namespace sx = symx;
using bench::Arrays, bench::Clock, bench::uniform, bench::units;
using sx::Array, sx::DType, sx::Shape, sx::Var, sx::Vars;

namespace {

struct Workload {
  std::string name;
  std::function<Vars(const Vars&)> body;
  std::function<Arrays()> inputs;
  bool latency = false;  // also timed from host memory to host memory
  std::size_t samples = 100;
};

Vars axpy(const Vars& v) { return {v[0] * v[1] + v[2]}; }

Vars black_scholes(const Vars& v) {
  const Var &spot = v[0], &strike = v[1], &years = v[2];
  const double rate = 0.02, vol = 0.3;
  const Var spread = vol * sqrt(years);
  const Var d1 = (log(spot / strike) + (rate + 0.5 * vol * vol) * years) / spread;
  const Var n1 = 0.5 + 0.5 * erf(d1 * std::sqrt(0.5));
  const Var n2 = 0.5 + 0.5 * erf((d1 - spread) * std::sqrt(0.5));
  const Var discounted = strike * exp(-rate * years);
  const Var call = spot * n1 - discounted * n2;
  return {call, call - spot + discounted};
}

Vars softmax_rows(const Vars& v) {
  const Var e = exp(v[0] - max(v[0], 1, sx::keepdims));
  return {e / sum(e, 1, sx::keepdims)};
}

Vars mandelbrot(const Vars& v) {
  const auto escape = [](const Vars& p) {
    return sx::while_loop(
        {p[0], p[1], p[2]}, [](const Vars& s) { return s[0] < 250 && s[1] * s[1] + s[2] * s[2] < 4; },
        [&](const Vars& s) {
          return Vars{s[0] + 1, s[1] * s[1] - s[2] * s[2] + p[3], 2 * s[1] * s[2] + p[4]};
        });
  };
  return sx::vectorize(escape, v);
}

/// The count, z and c at each point.
Arrays complex_plane(std::int64_t side) {
  const Array zero = Array::zeros({side, side}, DType::float32);
  const auto axis = [&](double first) { return cast(sx::linspace(first, 1.0, side), DType::float32); };
  return {Array::zeros({side, side}, DType::int32), zero, zero, eval(broadcast_to(axis(-2), {side, side})),
          eval(broadcast_to(axis(-1)(sx::all, sx::newaxis), {side, side}))};
}

Vars monte_carlo(const Vars& v) {
  const double dt = 1.0 / 365, rate = 0.05, vol = 0.2;
  const sx::RandomStream rng(0);
  return sx::repeat(350, v, [&](const Vars& s, const Var&) {
    return Vars{s[0] *
                exp((rate - 0.5 * vol * vol) * dt + vol * std::sqrt(dt) * rng.normal({s[0].shape(0)}))};
  });
}

Vars product(const Vars& v) { return {matmul(v[0], v[1])}; }

Vars inverse(const Vars& v) { return {inv(v[0])}; }

Vars fft_convolve(const Vars& v) { return {ifft2(fft2(v[0]) * fft2(v[1]))}; }

Arrays complex_images(std::int64_t side) {
  const Arrays parts = units(std::vector<Shape>(4, {side, side}));
  const auto joined = [&](int k) {
    return sx::eval(complex(sx::constant(parts[k]), sx::constant(parts[k + 1])));
  };
  return {joined(0), joined(2)};
}

/// `big` selects the GPU sizes; otherwise the sizes suit a few CPU cores.
std::vector<Workload> workloads(bool big) {
  const auto size = [big](std::int64_t gpu, std::int64_t cpu) { return big ? gpu : cpu; };
  const Shape vector{size(1 << 26, 1 << 24)}, options{size(1 << 25, 1 << 22)};
  const Shape rows{size(16384, 1024), 4096}, dense{size(5000, 1000), size(5000, 1000)};
  const auto tiny = [] { return units({Shape{}, Shape{4}, Shape{4}}); };
  const auto contracts = [=] {
    return Arrays{uniform(1, 5, 30, options), uniform(2, 1, 100, options), uniform(3, 0.25, 10, options)};
  };
  const auto prices = [=] { return Arrays{Array(std::vector<double>(size(1 << 20, 1 << 15), 100))}; };
  return {
      {.name = "axpy_tiny", .body = axpy, .inputs = tiny, .latency = true},
      {.name = "axpy",
       .body = axpy,
       .inputs =
           [=] {
             return units({Shape{}, vector, vector});
           }},
      {.name = "black_scholes", .body = black_scholes, .inputs = contracts},
      {.name = "softmax", .body = softmax_rows, .inputs = [=] { return units({rows}); }},
      {.name = "mandelbrot", .body = mandelbrot, .inputs = [=] { return complex_plane(size(4096, 1024)); }},
      {.name = "monte_carlo", .body = monte_carlo, .inputs = prices, .samples = 4096},
      {.name = "lorenz", .body = bench::lorenz, .inputs = [=] { return bench::lorenz_inputs(big); }},
      {.name = "matmul",
       .body = product,
       .inputs =
           [=] {
             return units<double>({dense, dense});
           }},
      {.name = "inverse", .body = inverse, .inputs = [=] { return units<double>({dense}); }},
      {.name = "fft_convolve",
       .body = fft_convolve,
       .inputs = [=] { return complex_images(size(4096, 1024)); }},
  };
}

/// Scattered elements, by which run.py checks that everyone computed the same.
std::string sample(const Array& array, std::size_t count) {
  const std::vector<double> values = array.to_vector<double>();
  std::ostringstream list;
  list.precision(8);
  for (std::size_t k = 0; k < count; ++k) {
    const double value = values[k * 2654435761 % values.size()];
    list << (k ? ", " : "");
    std::isfinite(value) ? list << value : list << "NaN";
  }
  return list.str();
}

/// `built` is when building the graph began, so that the first call pays for all of it.
void measure(const Workload& workload, const char* variant, Clock::time_point built,
             const std::function<Array()>& call) {
  call();
  sx::synchronize();
  const double first_call = bench::seconds_since(built);
  const bench::Cost cost = bench::warm_cost(call);
  const std::string values = sample(call(), workload.samples);
  std::cout << R"({"workload": ")" << workload.name << R"(", "peer": "symx", "device": ")"
            << (sx::current_device().is_gpu() ? "gpu" : "cpu") << R"(", "variant": ")" << variant
            << R"(", "first_call": )" << first_call << R"(, "seconds": )" << cost.seconds
            << R"(, "launches": )" << cost.launches << R"(, "sample": [)" << values << "]}" << std::endl;
}

void time_workload(const Workload& workload) {
  const Arrays on_host = workload.inputs(), arguments = bench::to_device(on_host);
  const Vars inputs = bench::inputs_like(on_host);

  const auto built = Clock::now();
  const sx::Function f = sx::function(inputs, workload.body(inputs));
  measure(workload, "function", built, [&] { return f.call(arguments)[0]; });
  if (workload.latency) {
    measure(workload, "host_to_host", Clock::now(), [&] { return f.call(on_host)[0].to(sx::Device::cpu()); });
  }
}

int print_usage() {
  std::cerr << "usage: workloads {cpu,gpu} [WORKLOAD...]\nworkloads:";
  for (const Workload& workload : workloads(false)) std::cerr << ' ' << workload.name;
  std::cerr << '\n';
  return 2;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argv[1][0] == '-') return print_usage();
  const sx::Flags device(std::string("device=") + argv[1]);
  const std::set<std::string> names(argv + 2, argv + argc);
  std::vector<Workload> chosen = workloads(sx::current_device().is_gpu());
  if (!names.empty()) {
    std::erase_if(chosen, [&](const Workload& workload) { return !names.contains(workload.name); });
    if (chosen.size() != names.size()) return print_usage();
  }
  for (const Workload& workload : chosen) time_workload(workload);
} catch (const std::exception& error) {
  std::cerr << "workloads: " << error.what() << '\n';
  return 1;
}
