// What the runtime needs from a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "codegen/program.hpp"
#include "core/array.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"

namespace symx {

inline constexpr std::int64_t kMostMappedBytes = 2048;

/// The launches of a loop, with the words that they have at each step until the addresses come back.
struct KernelCycle {
  struct Turn {
    const Launch* launch;
    const std::uint64_t* words;
  };
  std::span<const Turn> turns;
  std::int64_t count;  // of turns to take, round and round
  std::optional<Wavefront> wavefront{};
};

/// A program's kernels, loaded on one device.
class Module {
 public:
  virtual ~Module() = default;
  /// `words` has one entry for each of the launch's arguments.
  virtual void launch(const Launch& launch, std::span<std::uint64_t> words, std::byte* scratch,
                      const Settings& settings) const = 0;
  /// Only for a device that has no Replayer.
  virtual void repeat(const KernelCycle& /*cycle*/, std::byte* /*scratch*/,
                      const Settings& /*settings*/) const {
    internal_error("a loop was given whole to a device that replays it");
  }
};

/// A library call, with all done that can be before its addresses are known. Safe to use from many threads.
class Procedure {
 public:
  virtual ~Procedure() = default;
  virtual std::int64_t scratch_bytes() const { return 0; }
  virtual bool can_be_replayed() const { return false; }
  virtual void run(Addresses addresses, std::byte* scratch, const Settings& settings) const = 0;
};

/// One product's addresses and scalars at one call.
struct GemmOperands {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  Scalar alpha;
  Scalar beta;

  bool operator==(const GemmOperands&) const = default;
};

// Work for a device, with every address known.
struct KernelCall {
  const Launch* launch;
  std::vector<std::uint64_t> words;
};
struct GemmCall {
  const Gemm* gemm;
  GemmOperands operands;

  bool operator==(const GemmCall&) const = default;
};
struct CopyCall {
  std::byte* to;
  const std::byte* from;  // null to clear
  std::int64_t bytes;

  bool operator==(const CopyCall&) const = default;
};
struct ProcedureCall {
  const Procedure* procedure;
  std::vector<std::byte*> addresses;
  std::byte* scratch;

  bool operator==(const ProcedureCall&) const = default;
};
using DeviceCall = std::variant<KernelCall, GemmCall, CopyCall, ProcedureCall>;

/// Submits a list of calls as one piece, which is quicker if much the same list has come before. Safe to use
/// from many threads.
class Replayer {
 public:
  virtual ~Replayer() = default;
  /// Every list has the same kinds of calls, and the same kernels.
  virtual void run(std::vector<DeviceCall> calls, std::int64_t times, const Settings& settings) = 0;
};

/// Work on a device happens in the order in which it is asked for, and may still be in flight when a method
/// returns. Host memory is never needed after that, and is complete if it was written.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual MemoryPool& memory() = 0;
  /// Blocks of up to kMostMappedBytes that the host may write as soon as it has them, and that kernels read
  /// in place, slowly. Null if there are none.
  virtual MemoryPool* mapped_memory() { return nullptr; }
  /// Host memory that the device copies to and from the quickest.
  virtual MemoryPool& pinned_memory() { return host_memory(); }
  /// Throws if the settings name instructions that the device lacks.
  virtual void check_target(const Settings& settings) const = 0;
  virtual std::shared_ptr<const Module> load(const Program& program, const Settings& settings) = 0;
  /// Null if the device would gain nothing by one. The module may be null, and must outlive it.
  virtual std::unique_ptr<Replayer> make_replayer(const Module* /*module*/) { return nullptr; }
  /// What a launch from this thread needs for all the threads that will run it.
  virtual std::int64_t scratch_bytes(const Launch& launch, const Settings& settings) const = 0;
  /// The call must outlive it.
  virtual std::unique_ptr<Procedure> prepare(const RoutineCall& call, const Settings& settings) = 0;
  /// Does all that could fail before `gemm` is called.
  virtual void prepare_blas() = 0;
  virtual void gemm(const Gemm& gemm, const GemmOperands& operands, const Settings& settings) = 0;

  virtual void copy(std::byte* to, const std::byte* from, std::int64_t bytes) = 0;
  /// Between views of one dtype and shape, which do not overlap.
  virtual void copy_strided(const View& from, const View& to) = 0;
  /// Does all that could fail before that is called.
  virtual void prepare_strided_copies(const Settings& /*settings*/) {}
  virtual void upload(std::byte* to, const std::byte* from_host, std::int64_t bytes) = 0;
  virtual void download(std::byte* to_host, const std::byte* from, std::int64_t bytes) = 0;
  /// A download of a few words of status, which the counters leave out.
  virtual void read_status(std::byte* to_host, const std::byte* from, std::int64_t bytes) = 0;
  virtual void clear(std::byte* to, std::int64_t bytes) = 0;
  /// Sets every bit, which makes floating numbers NaN.
  virtual void poison(std::byte* to, std::int64_t bytes) = 0;
  virtual void wait() = 0;
  /// Waits for the work that `submit` starts. Returns its seconds, if the device has a clock of its own.
  virtual std::optional<double> time(const std::function<void()>& submit) = 0;
};

/// Starts the device at its first use. A DeviceError says why one cannot be used.
Backend& backend_of(Device device);
/// The number of the GPU that the settings would choose.
int gpu_of(const Settings& settings);
Device device_of(const Settings& settings);
/// Needs no device: a GPU that is not there is described as an H100.
Target target_of(Device device, const Settings& settings);
/// Puts all the program's kernels in the disk cache. It needs no device either.
void precompile(const Program& program, const Target& target, const Settings& settings);

}  // namespace symx
