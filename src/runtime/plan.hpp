// A program made ready to run on one device: compiled, with its constants there and its memory laid out.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/arena.hpp"
#include "runtime/backend.hpp"

namespace symx {

class Plan {
 public:
  /// Finds a constant's copy on the plan's device.
  using ConstantPlacer = std::function<Array(const Array&)>;

  Plan(Program program, Backend& backend, const Settings& settings, const ConstantPlacer& place);

  const std::vector<Program::Result>& results() const { return program_.results; }
  std::size_t buffer_count() const { return program_.buffers.size(); }
  Backend& backend() const { return backend_; }
  bool is_in_place(const Program::Result& result) const {
    return program_.buffers[result.buffer].role == Buffer::kVariable;
  }

  /// `addresses` has an entry for each buffer, of which the caller sets the variables' and the results'.
  /// `offsets` says where each moving slice starts. Whatever can fail, short of the device itself, does so
  /// before the first write to a variable.
  void run(std::span<std::byte*> addresses, std::span<const std::int64_t> offsets,
           const Settings& settings) const;

 private:
  /// What differs from call to call.
  struct Frame {
    std::span<std::byte*> addresses;
    std::span<const std::int64_t> offsets;
    std::byte* scratch;
    const Settings& settings;
  };
  void perform(const Launch& launch, const Frame& frame) const;
  void perform(const LibraryCall& call, const Frame& frame) const;
  void perform(const Transfer& copy, const Frame& frame) const;
  void perform(const Faults& faults, const Frame& frame) const;

  Program program_;
  Backend& backend_;
  ArenaLayout arena_;
  std::shared_ptr<const Module> module_;
  std::int64_t launch_count_ = 0;
  bool needs_scratch_ = false;
};

}  // namespace symx
