// Computes a * x + y in one generated kernel, on the device that SYMX_FLAGS names.
#include <symx/symx.hpp>

#include <iostream>
#include <vector>

namespace sx = symx;

int main() try {
  auto a = sx::scalar<float>("a"), x = sx::vector<float>("x"), y = sx::vector<float>("y");
  auto axpy = sx::function({a, x, y}, a * x + y);

  const std::vector<float> xs{1, 2, 3, 4}, ys{10, 20, 30, 40};
  const sx::Array result = axpy(2.0, xs, ys);
  std::cout << "device: " << result.device() << '\n' << result << '\n';
} catch (const sx::Error& error) {
  std::cerr << "axpy: " << error.what() << '\n';
  return 1;
}
