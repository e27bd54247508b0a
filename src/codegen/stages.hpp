// Stages: the groups of a sized graph once they are lowered and have their buffers, before they are
// scheduled.
#pragma once

#include <functional>

#include "codegen/kernel/kernel.hpp"
#include "codegen/program.hpp"

namespace symx {

struct Stage;

struct LoopStage {
  Repeat repeat;  // without its instructions
  std::vector<Stage> test;
  std::vector<Stage> body;
  std::vector<BufferId> slots;  // the buffers of the state, and their spares
  std::vector<BufferId> imports;
  std::string why_not_lanes;
};

/// A kernel, a product or a library call, which may work on a copy that is made first; or a loop over other
/// stages.
struct Stage {
  std::optional<Kernel> kernel;
  std::optional<Transfer> copy;
  std::optional<BlasProduct> product;
  std::optional<LibraryCall> call;
  std::optional<LoopStage> loop;
  std::vector<Gate> gates;
  std::vector<Origin> origins;  // one for each of the user's lines

  bool can_fault() const;
  /// Whether it has a library call, which may throw, and which only the host can skip.
  bool calls_library() const;
  /// Apart from its copy.
  std::vector<BufferId> reads() const;
  std::vector<BufferId> writes() const;
  void rename(const std::function<BufferId(BufferId)>& renamed);
};

BufferId add_temporary(Program& program, DType dtype, std::int64_t count);

/// Fuses and lowers sized graphs, and gives the program the temporaries that they need.
class Stager {
 public:
  Stager(Program& program, const Target& target, BufferId faults, Explain explain)
      : program_(program), target_(target), faults_(faults), explains_(explain == Explain::yes) {}

  /// The graph loads from `sources`, and writes `results`. With `shields_results`, BLAS never writes those.
  std::vector<Stage> stage(const SizedGraph& graph, std::span<const BufferId> sources,
                           std::span<const BufferId> results, bool shields_results = false);

 private:
  Stage lower_group(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers);
  /// These two are in loops/stepped.cpp.
  void place_slots(const SizedGraph& graph, NodeId loop, std::vector<BufferId>& buffers);
  LoopStage stage_loop(const SizedGraph& graph, NodeId loop, const std::vector<BufferId>& buffers);

  Program& program_;
  const Target& target_;
  BufferId faults_;
  bool explains_;
};

/// Schedules the stages, and adds their instructions and source to the program.
void assemble(const std::vector<Stage>& stages, BufferId faults, bool has_ranks, const Target& target,
              Explain explain, Program& program);

}  // namespace symx
