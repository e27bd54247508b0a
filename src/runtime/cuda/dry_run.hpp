// Lets a machine without a GPU check that the CUDA source of whatever it runs would compile.
#pragma once

#include "runtime/cuda/nvrtc.hpp"

namespace symx {
struct Graph;
struct Signature;
}  // namespace symx

namespace symx::cuda {

/// While one lives, every plan that is made for the CPU is also generated as CUDA and compiled.
class DryRun {
 public:
  DryRun();
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

  static bool is_on();
  static void check(const Graph& graph, Signature signature, const Settings& settings);
};

}  // namespace symx::cuda
