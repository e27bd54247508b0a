// A program made ready to run on one device: compiled, with its constants there and its memory laid out.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/arena.hpp"
#include "runtime/backend.hpp"
#include "runtime/voyage.hpp"

namespace symx {

class Plan {
 public:
  /// Finds a constant's copy on the plan's device.
  using ConstantPlacer = std::function<Array(const Array&)>;

  Plan(Program program, std::optional<Itinerary> itinerary, Backend& backend, const Settings& settings,
       const ConstantPlacer& place);

  const std::vector<Program::Result>& results() const { return program_.results; }
  std::size_t buffer_count() const { return program_.buffers.size(); }
  Backend& backend() const { return backend_; }
  /// Whether it reads so little that copying its arguments to the device first would only delay it.
  bool is_tiny() const { return is_tiny_; }
  bool is_in_place(const Program::Result& result) const {
    return program_.buffers[result.buffer].role == Buffer::kVariable;
  }

  /// `addresses` has an entry for each buffer, of which the caller sets the variables' and the results'.
  /// `offsets` are those of CallShapes. Whatever can fail, short of the device itself, does so
  /// before the first write to a variable. The agreement is for a plan that has an itinerary.
  void run(std::span<std::byte*> addresses, std::span<const std::int64_t> offsets, const Settings& settings,
           Agreement* agreement) const;

 private:
  class Run;

  /// Instructions that need nothing of the host, to be submitted together.
  struct Stretch {
    std::size_t length = 0;
    std::unique_ptr<Replayer> replayer;
  };
  struct LoopSchedule {
    std::int64_t period = 1;  // of the rotation
    bool calls_library = false;
    bool is_a_cycle = false;    // of kernels alone, on a device that takes those whole
    std::int64_t unrolled = 0;  // the steps that `replayer` takes at once
    std::unique_ptr<Replayer> replayer;
  };

  void prepare_libraries(const std::vector<Instruction>& list, const Settings& settings);
  void schedule(const std::vector<Instruction>& list);
  void schedule(const Repeat& repeat);
  bool needs_host(const Instruction& instruction) const;

  Program program_;
  std::optional<Itinerary> itinerary_;
  Backend& backend_;
  ArenaLayout arena_;
  bool is_tiny_;
  std::shared_ptr<const Module> module_;
  std::vector<const Launch*> launches_with_scratch_;
  std::map<const LibraryCall*, std::unique_ptr<Procedure>> procedures_;
  std::map<const Instruction*, Stretch> stretches_;  // by their first
  std::map<const Repeat*, LoopSchedule> loops_;
};

}  // namespace symx
