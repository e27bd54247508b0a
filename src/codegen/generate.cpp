// The way from a graph and a call's signature to a program.
#include <algorithm>
#include <map>

#include "codegen/buffers.hpp"
#include "codegen/cpu/emit.hpp"
#include "codegen/cuda/emit.hpp"
#include "codegen/kernel/analysis.hpp"
#include "codegen/kernel/transform.hpp"
#include "codegen/prelude.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

BufferId add_temporary(Program& program, DType dtype, std::int64_t count) {
  program.buffers.push_back({Buffer::kTemporary, dtype, count});
  return static_cast<BufferId>(program.buffers.size()) - 1;
}

Stage lower_group(const SizedGraph& sized, const Group& group, const std::vector<BufferId>& buffers,
                  BufferId faults) {
  if (!group.alone) return {.kernel = lower(sized, group, buffers, faults)};
  const SizedNode& node = sized[*group.alone];
  const BufferId own = buffers[*group.alone];
  Stage stage;
  if (const auto* product = node.as<sized::Product>()) {
    stage.call = LibraryCall{product->gemm, buffers[node.operands[0]], buffers[node.operands[1]], own};
    if (node.operands.size() == 3) stage.copy = Transfer{buffers[node.operands[2]], own};
  } else {
    stage.kernel = lower(sized, group, buffers, faults);
    if (node.is_one_of<sized::Scatter>()) stage.copy = Transfer{buffers[node.operands[0]], own};
  }
  return stage;
}

/// Turns stages into the program's steps and source.
class Assembler {
 public:
  Assembler(Program& program, const Target& target, Explain explain)
      : program_(program), target_(target), explains_(explain == Explain::yes) {}

  void add(const Stage& stage) {
    if (stage.copy && stage.copy->from != stage.copy->to) {
      const auto [from, to] = *stage.copy;
      program_.steps.push_back({*stage.copy, {from, to}});
      note(fmt::format("  copy b{} to b{}\n", from, to));
    }
    if (const auto& call = stage.call) {
      program_.steps.push_back({*call, {call->a, call->b, call->c}});
      note(fmt::format("  BLAS: b{} = b{} @ b{}: {}\n", call->c, call->a, call->b, to_string(call->gemm)));
    }
    if (stage.kernel) schedule(unroll_tiny_axes(merge_axes(*stage.kernel), target_));
  }

  void add(const Faults& faults) {
    program_.steps.push_back({faults, {faults.buffer}});
    if (faults.action == Faults::kReport) note("  wait for the checks of indices\n");
  }

  void note(const std::string& text) {
    if (explains_) program_.explanation += text;
  }

  void finish() {
    program_.kernel_count = static_cast<int>(numbers_.size());
    if (!numbers_.empty()) program_.source = with_prelude(kernels_, target_, uses_per_lane_helpers_);
  }

 private:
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

  void emit(const Kernel& kernel) {
    verify(kernel);
    EmittedKernel emitted = (target_.is_gpu ? cuda::emit : cpu::emit)(kernel, program_.buffers, target_);
    const auto [found, is_new] =
        numbers_.try_emplace(emitted.before_name + emitted.after_name, numbers_.size());
    emitted.launch.kernel = found->second;
    if (is_new) kernels_ += fmt::format("\n{}k{}{}", emitted.before_name, found->second, emitted.after_name);

    std::vector<BufferId> buffers = collect(kernel.stores, [](const Store& store) { return store.buffer; });
    for (const Expr& expr : kernel.exprs) {
      if (expr.kind == Expr::kLoad || expr.can_fault()) buffers.push_back(expr.source);
      uses_per_lane_helpers_ |= expr.kind == Expr::kApply && info(expr.op).per_lane;
    }
    program_.steps.push_back({std::move(emitted.launch), std::move(buffers)});
    if (explains_) note(fmt::format("  kernel k{}: {}\n{}", found->second, emitted.schedule, dump(kernel)));
  }

  Program& program_;
  const Target& target_;
  bool explains_;
  std::map<std::string, int> numbers_;  // by text: an unrolled loop repeats a few kernels many times
  std::string kernels_;
  bool uses_per_lane_helpers_ = false;
};

/// The call waits for its checks at the end, unless a variable is overwritten before that.
const Stage& last_stage_before_report(const std::vector<Stage>& stages, const Program& program) {
  const auto in_place = [&](const Program::Result& result) {
    return program.buffers[result.buffer].role == Buffer::kVariable;
  };
  if (std::none_of(program.results.begin(), program.results.end(), in_place)) return stages.back();
  return *std::find_if(stages.rbegin(), stages.rend(), [](const Stage& stage) { return stage.can_fault(); });
}

std::string explain_boundaries(const SizedGraph& sized, const Groups& groups,
                               const std::vector<BufferId>& buffers) {
  std::string text = "At these shapes:\n" + dump(sized) + "Stored values:\n";
  for (const auto& [node, reason] : groups.why_stored) {
    text += fmt::format("  {} in b{}, because {}\n", describe(sized, node), buffers[node], reason);
  }
  return text + "Steps:\n";
}

}  // namespace

Program generate(const Graph& graph, const Signature& signature, const Target& target, Explain explain) {
  const SizedGraph sized = specialize(graph, signature, target);
  const Groups groups = fuse(sized, target);

  Program program{.checks = sized.checks};
  const std::vector<BufferId> buffers = assign_buffers(graph, signature, sized, groups, program);
  const BufferId faults =
      sized.checks.empty() ? -1 : add_temporary(program, DType::int64, std::ssize(sized.checks));
  std::vector<Stage> stages = collect(
      groups.in_order, [&](const Group& group) { return lower_group(sized, group, buffers, faults); });
  elide_copies(stages, program);
  reuse_variables(signature, stages, program);

  Assembler assembler(program, target, explain);
  if (explain == Explain::yes) assembler.note(explain_boundaries(sized, groups, buffers));
  if (faults >= 0) assembler.add(Faults{Faults::kClear, faults});
  const Stage* last_unchecked = faults >= 0 ? &last_stage_before_report(stages, program) : nullptr;
  for (const Stage& stage : stages) {
    assembler.add(stage);
    if (&stage == last_unchecked) assembler.add(Faults{Faults::kReport, faults});
  }
  assembler.finish();
  return program;
}

}  // namespace symx
