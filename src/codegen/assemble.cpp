// Schedules stages, and turns them into a program's instructions and source.
#include <algorithm>
#include <map>

#include "codegen/cpu/emit.hpp"
#include "codegen/cuda/emit.hpp"
#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/transform.hpp"
#include "codegen/prelude.hpp"
#include "codegen/stages.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// Whether any of them cannot look at a gate by itself.
bool needs_host(const std::vector<Stage>& stages) {
  return std::any_of(stages.begin(), stages.end(),
                     [](const Stage& stage) { return stage.loop || stage.call; });
}

Kernel copying_kernel(const Transfer& copy, const Buffer& to) {
  const std::int64_t count = to.span * parts_of(to.dtype);
  // The planner's symbols are numbered from 0.
  Kernel kernel{.domain = {count > 1 ? Sizes{Size(Size::Symbol{-1, count})} : Sizes()}};
  KernelBuilder builder(kernel);
  const IndexExpr place = address_of(identity_indices(kernel.domain.extents), {1});
  builder.store(copy.to, place, builder.load(copy.from, place, real_dtype(to.dtype)));
  return kernel;
}

/// Keeps Repeat::progress.
Kernel progress_kernel(const Repeat& repeat) {
  Kernel kernel;
  KernelBuilder builder(kernel);
  const ExprId goes_on = builder.load(repeat.condition, {}, DType::boolean);
  builder.store(repeat.progress, {}, builder.cast(builder.apply(Op::logical_not, {goes_on}), DType::int64));
  const ExprId steps = builder.load(repeat.progress, Size(1), DType::int64);
  builder.store(repeat.progress, Size(1),
                builder.apply(Op::add, {steps, builder.cast(goes_on, DType::int64)}));
  return kernel;
}

class Assembler {
 public:
  Assembler(Program& program, const Target& target, Explain explain)
      : program_(program), target_(target), explains_(explain == Explain::yes) {}

  void add(const Stage& stage) {
    const Place outside = place_;
    std::vector<Gate>& gates = place_.never_waits ? place_.kernel_gates : place_.host_gates;
    for (const Gate& gate : stage.gates)
      note(fmt::format("  only if b{} is {}:\n", gates.emplace_back(gate).buffer, gate.value));
    if (const auto& copy = stage.copy; copy && copy->from != copy->to) {
      note(fmt::format("  copy b{} to b{}\n", copy->from, copy->to));
      place_.kernel_gates.empty() ? append({*copy, {copy->from, copy->to}})
                                  : emit(copying_kernel(*copy, program_.buffers[copy->to]));
    }
    if (stage.call) add_call(*stage.call);
    if (const auto& call = stage.product) {
      append({*call, {call->a, call->b, call->c}});
      note(fmt::format("  BLAS: b{} = b{} @ b{}: {}\n", call->c, call->a, call->b, to_string(call->gemm)));
    }
    if (stage.loop) add_loop(*stage.loop);
    if (stage.kernel && !stage.kernel->loops.empty()) emit(with_tapes(*stage.kernel));
    if (stage.kernel && stage.kernel->loops.empty())
      schedule(unroll_tiny_axes(merge_axes(*stage.kernel), target_));
    place_ = outside;
  }

  void add(const Faults& faults) {
    faults_ = faults.buffer;
    append({faults, {faults.buffer}});
    if (faults.action == Faults::kReport) note("  wait for the checks\n");
  }

  void note(const std::string& text) {
    if (explains_) program_.explanation += text;
  }

  void finish() {
    program_.kernel_count = static_cast<int>(numbers_.size());
    if (!numbers_.empty()) program_.source = with_prelude(kernels_, target_, helpers_, program_.formulas);
  }

 private:
  /// Where instructions go, and on what terms.
  struct Place {
    std::vector<Instruction>* list;
    bool never_waits = false;  // in a loop on a GPU, kernels look at the gates themselves
    std::vector<Gate> host_gates{};
    std::vector<Gate> kernel_gates{};
  };

  void append(Instruction instruction) {
    instruction.gates = place_.host_gates;
    for (const Gate& gate : concatenated(place_.host_gates, place_.kernel_gates))
      instruction.buffers.push_back(gate.buffer);
    place_.list->push_back(std::move(instruction));
  }

  void add_call(const LibraryCall& call) {
    std::vector<BufferId> buffers = call.buffers;
    std::erase(buffers, -1);
    const RoutineCall& routine = *call.routine;
    note(fmt::format("  library: {} on {}, for a batch of {}\n", routine.spec->name(),
                     join(collect(buffers, [](BufferId id) { return fmt::format("b{}", id); })),
                     routine.count));
    append({call, std::move(buffers)});
  }

  void add_loop(const LoopStage& loop) {
    Repeat repeat = loop.repeat;
    if (repeat.condition >= 0) repeat.faults = faults_;
    const Place outside = place_;
    place_ = {&repeat.test, target_.is_gpu && !needs_host(loop.test) && !needs_host(loop.body)};
    if (place_.never_waits && repeat.condition >= 0) {
      repeat.progress = add_temporary(program_, DType::int64, 2);
      place_.list = &repeat.body;
      place_.kernel_gates = {{repeat.progress, false}};
    }
    note(fmt::format("  at each step of a loop, which is not one kernel because {}:\n", loop.why_not_lanes));
    for (const Stage& stage : loop.test) add(stage);
    if (repeat.progress >= 0) emit(progress_kernel(repeat));
    place_.list = &repeat.body;
    for (const Stage& stage : loop.body) add(stage);
    note("  end of the loop\n");
    place_ = outside;
    std::vector<BufferId> buffers =
        concatenated(loop.slots, loop.imports, std::array{repeat.progress, repeat.faults});
    std::erase(buffers, -1);
    append({std::move(repeat), std::move(buffers)});
  }

  /// A CPU has them in each thread's scratch.
  Kernel with_tapes(Kernel kernel) {
    for (KernelLoop& loop : target_.is_gpu ? kernel.loops : std::span<KernelLoop>()) {
      for (KernelLoop::Tape& tape : loop.tapes)
        tape.buffer = add_temporary(program_, kernel[tape.value].dtype,
                                    tape.rows.value() * kernel.domain.count(kernel.domain.all()));
    }
    return kernel;
  }

  void schedule(const Kernel& kernel) {
    const bool runs = kernel.running != Kernel::kNo;
    const bool can_split = runs || (!kernel.reductions.empty() && plan_passes(kernel).size() == 1);
    const std::int64_t chunks =
        can_split ? (target_.is_gpu ? cuda::choose_chunks : cpu::choose_chunks)(kernel, target_) : 1;
    if (chunks == 1) return emit(kernel);
    const bool along_rows = (target_.is_gpu ? cuda::lanes_run_along_rows : cpu::lanes_run_along_rows)(kernel);
    const NewBuffer new_buffer = [&](DType dtype, std::int64_t count) {
      return add_temporary(program_, dtype, count);
    };
    if (runs) {
      const ThreeStages stages = split_running(kernel, chunks, along_rows, new_buffer);
      emit(stages.totals);
      schedule(stages.carries);
      return emit(stages.finish);
    }
    const TwoStages stages = split_into_chunks(kernel, chunks, along_rows, new_buffer);
    emit(stages.partial);
    emit(stages.finish);
  }

  void emit(Kernel kernel) {
    kernel.gates = place_.kernel_gates;
    kernel.faults = faults_;
    verify(kernel);
    EmittedKernel emitted = (target_.is_gpu ? cuda::emit : cpu::emit)(kernel, program_.buffers, target_);
    const auto [found, is_new] =
        numbers_.try_emplace(emitted.before_name + emitted.after_name, numbers_.size());
    emitted.launch.kernel = found->second;
    if (is_new) kernels_ += fmt::format("\n{}k{}{}", emitted.before_name, found->second, emitted.after_name);

    std::vector<BufferId> buffers;
    for (const auto& [kind, word] : emitted.launch.arguments) {
      if (kind == KernelArgument::kAddress) buffers.push_back(static_cast<BufferId>(word));
    }
    for (const Expr& expr : kernel.exprs) {
      helpers_.per_lane |= expr.kind == Expr::kApply && info(expr.op).per_lane;
      helpers_.draws |= expr.kind == Expr::kApply && info(expr.op).is_for_draws();
    }
    append({std::move(emitted.launch), std::move(buffers)});
    if (explains_) note(fmt::format("  kernel k{}: {}\n{}", found->second, emitted.schedule, dump(kernel)));
  }

  Program& program_;
  const Target& target_;
  bool explains_;
  Place place_{&program_.steps};
  BufferId faults_ = -1;                // once it is cleared
  std::map<std::string, int> numbers_;  // by text: an unrolled loop repeats a few kernels many times
  std::string kernels_;
  OptionalHelpers helpers_;
};

/// The call waits for its checks at the end, unless a variable is overwritten before that.
const Stage* last_stage_before_report(const std::vector<Stage>& stages, const Program& program) {
  const auto in_place = [&](const Program::Result& result) {
    return program.buffers[result.buffer].role == Buffer::kVariable;
  };
  const auto last_check =
      std::find_if(stages.rbegin(), stages.rend(), [](const Stage& stage) { return stage.can_fault(); });
  if (last_check == stages.rend()) return nullptr;
  return std::none_of(program.results.begin(), program.results.end(), in_place) ? &stages.back()
                                                                                : &*last_check;
}

}  // namespace

void assemble(const std::vector<Stage>& stages, BufferId faults, const Target& target, Explain explain,
              Program& program) {
  Assembler assembler(program, target, explain);
  assembler.note("Steps:\n");
  const Stage* last_unchecked = last_stage_before_report(stages, program);
  if (last_unchecked != nullptr) assembler.add(Faults{Faults::kClear, faults});
  for (const Stage& stage : stages) {
    assembler.add(stage);
    if (&stage == last_unchecked) assembler.add(Faults{Faults::kReport, faults});
  }
  assembler.finish();
}

}  // namespace symx
