// Times symx on the workloads, and prints the JSON lines that peers.py prints.
//
// Point cache_dir in SYMX_FLAGS at an empty folder to have `first_call` include compiling.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <set>
#include <sstream>

#include "workload.hpp"

namespace sx = symx;
using bench::Arrays, bench::Clock, bench::Workload;
using sx::Array, sx::Vars;

namespace {

std::vector<Workload> workloads(bool big) {
  std::vector<Workload> all = bench::suite(big);
  std::ranges::move(bench::siblings(big), std::back_inserter(all));
  return all;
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

void print_line(const Workload& workload, const std::string& fields) {
  std::cout << R"({"workload": ")" << workload.name << R"(", "peer": "symx", "device": ")"
            << (sx::current_device().is_gpu() ? "gpu" : "cpu") << R"(", )" << fields << "}\n"
            << std::flush;
}

void print_error(const Workload& workload, const std::exception& error) {
  std::cerr << "workloads: " << workload.name << ": " << error.what() << '\n';
  std::string message = std::string(error.what()).substr(0, 200);
  std::ranges::replace_if(
      message, [](unsigned char c) { return c < ' ' || c > '~'; }, ' ');
  std::ostringstream fields;
  fields << R"("error": )" << std::quoted(message);
  print_line(workload, fields.str());
}

/// `built` is when building the graph began, so that the first call pays for all of it.
void measure(const Workload& workload, const char* variant, Clock::time_point built,
             const std::function<Array()>& call) {
  call();
  sx::synchronize();
  const double first_call = bench::seconds_since(built);
  const bench::Cost cost = bench::warm_cost(call);
  std::ostringstream fields;
  fields << R"("variant": ")" << variant << R"(", "first_call": )" << first_call << R"(, "seconds": )"
         << cost.seconds << R"(, "launches": )" << cost.launches << R"(, "sample": [)"
         << sample(call(), workload.samples) << ']';
  print_line(workload, fields.str());
}

void time_program(const Workload& workload, const bench::Body& body) {
  const Arrays on_host = workload.inputs(), arguments = bench::to_device(on_host);
  const Vars inputs = bench::inputs_like(on_host);

  const auto built = Clock::now();
  const sx::Function f = sx::function(inputs, body(inputs));
  measure(workload, "function", built, [&] { return f.call(arguments)[0]; });
  if (workload.latency) {
    measure(workload, "host_to_host", Clock::now(), [&] { return f.call(on_host)[0].to(sx::Device::cpu()); });
  }
}

/// One call for each step, with the weights in shared variables. The last bias, which starts at zero, is
/// checked.
void time_program(const Workload& workload, const bench::Training& training) {
  const Arrays first = workload.inputs();
  const std::size_t count = first.size() - 2;

  const auto built = Clock::now();
  std::vector<sx::Shared> weights;
  weights.reserve(count);
  for (std::size_t k = 0; k < count; ++k) weights.push_back(sx::shared(first[k]));
  const Vars w(weights.begin(), weights.end());
  const Vars slopes = grad(training.loss(w, sx::shared(first[count]), sx::shared(first[count + 1])), w);
  sx::Options options;
  for (std::size_t k = 0; k < count; ++k)
    options.updates.emplace_back(weights[k], w[k] - training.rate * slopes[k]);
  const sx::Function step = sx::function({}, {}, options);
  measure(workload, "function", built, [&] {
    for (std::size_t k = 0; k < count; ++k) weights[k].set_value(first[k]);
    for (int i = 0; i < training.steps; ++i) step();
    return weights.back().get_value();
  });
}

/// False if it fails, which must not cost the other rows.
bool time_workload(const Workload& workload) try {
  std::visit([&](const auto& program) { time_program(workload, program); }, workload.program);
  return true;
} catch (const std::exception& error) {
  print_error(workload, error);
  return false;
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
  bool all_ran = true;
  for (const Workload& workload : chosen) all_ran &= time_workload(workload);
  return all_ran ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "workloads: " << error.what() << '\n';
  return 1;
}
