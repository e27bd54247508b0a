// Times the programs of workloads.py, written for symx as plainly, and prints the JSON lines of peers.py.
//
// Point cache_dir in SYMX_FLAGS at an empty folder to have `first_call` include compiling.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <set>
#include <sstream>

#include "harness.hpp"

namespace sx = symx;
using bench::Arrays, bench::Clock, bench::uniform, bench::units;
using sx::Array, sx::Shape, sx::Var, sx::Vars;

namespace {

struct Workload {
  std::string name;
  std::function<Vars(const Vars&)> body;
  std::function<Arrays()> inputs;
  bool latency = false;  // also timed from host memory to host memory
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

Vars product(const Vars& v) { return {matmul(v[0], v[1])}; }

/// `big` selects the GPU sizes; otherwise the sizes suit a few CPU cores.
std::vector<Workload> workloads(bool big) {
  const auto size = [big](std::int64_t gpu, std::int64_t cpu) { return big ? gpu : cpu; };
  const Shape vector{size(1 << 26, 1 << 24)}, options{size(1 << 25, 1 << 22)};
  const Shape rows{size(16384, 1024), 4096}, dense{size(5000, 1000), size(5000, 1000)};
  const auto tiny = [] { return units({Shape{}, Shape{4}, Shape{4}}); };
  const auto contracts = [=] {
    return Arrays{uniform(1, 5, 30, options), uniform(2, 1, 100, options), uniform(3, 0.25, 10, options)};
  };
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
      {.name = "matmul",
       .body = product,
       .inputs =
           [=] {
             return units<double>({dense, dense});
           }},
  };
}

/// Scattered elements, by which run.py checks that everyone computed the same.
std::string sample(const Array& array) {
  const std::vector<double> values = array.to_vector<double>();
  std::ostringstream list;
  list.precision(8);
  for (std::size_t k = 0; k < 100; ++k) {
    const double value = values[k * 2654435761 % values.size()];
    list << (k ? ", " : "");
    std::isfinite(value) ? list << value : list << "NaN";
  }
  return list.str();
}

/// `built` is when building the graph began, so that the first call pays for all of it.
void measure(const std::string& name, const char* variant, Clock::time_point built,
             const std::function<Array()>& call) {
  const auto mean_of = [&](int count) { return bench::mean_seconds(count, call, sx::synchronize); };
  mean_of(1);
  const double first_call = bench::seconds_since(built);
  const int count = static_cast<int>(std::clamp(0.03 / mean_of(1), 1.0, 2000.0));
  std::vector<double> times(7);
  for (double& time : times) time = mean_of(count);
  const std::string values = sample(call());
  std::cout << R"({"workload": ")" << name << R"(", "peer": "symx", "device": ")"
            << (sx::current_device().is_gpu() ? "gpu" : "cpu") << R"(", "variant": ")" << variant
            << R"(", "first_call": )" << first_call << R"(, "seconds": )" << bench::median(times)
            << R"(, "sample": [)" << values << "]}" << std::endl;
}

/// Every extent is dynamic, as for a user who writes matrix<float>("x").
void time_workload(const Workload& workload) {
  const Arrays on_host = workload.inputs(), arguments = bench::to_device(on_host);
  Vars inputs;
  for (const Array& array : on_host) inputs.push_back(sx::tensor(array.dtype(), array.rank()));

  const auto built = Clock::now();
  const sx::Function f = sx::function(inputs, workload.body(inputs));
  measure(workload.name, "function", built, [&] { return f.call(arguments)[0]; });
  if (workload.latency) {
    measure(workload.name, "host_to_host", Clock::now(),
            [&] { return f.call(on_host)[0].to(sx::Device::cpu()); });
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
