// Saves one step of diffusion as a file, for fortran_caller.f90 and the symx command to call.
#include <iostream>
#include <symx/symx.hpp>

namespace sx = symx;

int main(int argc, char** argv) {
  try {
    const sx::Var u = sx::matrix<double>("u");
    const sx::Var dt = sx::scalar<double>("dt");
    const sx::Shared rates = sx::shared(sx::Array{1.0, 1.0}, "rates");  // along each axis
    const sx::Shared time = sx::shared(0.0, "time");

    const sx::Var p = pad(u, 1);
    const sx::Slice before = sx::slice(sx::none, -2), middle = sx::slice(1, -1),
                    after = sx::slice(2, sx::none);
    const sx::Var change = rates(0) * (p(before, middle) - 2 * u + p(after, middle)) +
                           rates(1) * (p(middle, before) - 2 * u + p(middle, after));
    const sx::Var next = (u + dt * change).named("next");

    const char* path = argc > 1 ? argv[1] : "diffusion.symx";
    sx::function({u, dt}, {next, sum(next).named("total")}, {.updates = {{time, time + dt}}}).save(path);
    std::cout << "wrote " << path << "\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
