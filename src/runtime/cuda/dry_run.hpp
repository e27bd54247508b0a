// Lets a machine without a GPU check that the CUDA source of whatever it runs would compile.
#pragma once

#include "codegen/target.hpp"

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

/// While one lives, plans are made for a lesser card than the one that runs them. With few multiprocessors,
/// small arrays get the schedules of large ones. A GPU must be able to do all that the card can.
class PretendedCard {
 public:
  explicit PretendedCard(const Target& card);
  PretendedCard(const PretendedCard&) = delete;
  PretendedCard& operator=(const PretendedCard&) = delete;
  ~PretendedCard();

  static const Target* current();

 private:
  Target card_;
};

}  // namespace symx::cuda
