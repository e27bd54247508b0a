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

Stage lower_group(const SizedGraph& sized, const Group& group, const std::vector<BufferId>& buffers) {
  if (!group.product) return {.kernel = lower(sized, group, buffers)};
  const SizedNode& node = sized[*group.product];
  const BufferId own = buffers[*group.product];
  Stage stage{.call = LibraryCall{node.as<sized::Product>()->gemm, buffers[node.operands[0]],
                                  buffers[node.operands[1]], own}};
  if (node.operands.size() == 3) stage.addend = Transfer{buffers[node.operands[2]], own};
  return stage;
}

/// Turns stages into the program's steps and source.
class Assembler {
 public:
  Assembler(Program& program, const Target& target, Explain explain)
      : program_(program), target_(target), explains_(explain == Explain::yes) {}

  void add(const Stage& stage) {
    if (stage.addend && stage.addend->from != stage.addend->to) {
      const auto [from, to] = *stage.addend;
      program_.steps.push_back({*stage.addend, {from, to}});
      note(fmt::format("  copy b{} to b{}\n", from, to));
    }
    if (const auto& call = stage.call) {
      program_.steps.push_back({*call, {call->a, call->b, call->c}});
      note(fmt::format("  BLAS: b{} = b{} @ b{}: {}\n", call->c, call->a, call->b, to_string(call->gemm)));
    }
    if (stage.kernel) schedule(unroll_tiny_axes(merge_axes(*stage.kernel), target_));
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
    const bool can_split = !kernel.reductions.empty() && plan_passes(kernel).size() == 1;
    const std::int64_t chunks =
        can_split ? (target_.is_gpu ? cuda::choose_chunks : cpu::choose_chunks)(kernel, target_) : 1;
    if (chunks == 1) return emit(kernel);
    const bool along_rows = (target_.is_gpu ? cuda::lanes_run_along_rows : cpu::lanes_run_along_rows)(kernel);
    const TwoStages stages =
        split_into_chunks(kernel, chunks, along_rows, [&](DType dtype, std::int64_t count) {
          program_.buffers.push_back({Buffer::kTemporary, dtype, count});
          return static_cast<BufferId>(program_.buffers.size()) - 1;
        });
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
      if (expr.kind == Expr::kLoad) buffers.push_back(expr.source);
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
  const SizedGraph sized = specialize(graph, signature);
  const Groups groups = fuse(sized, target);

  Program program;
  const std::vector<BufferId> buffers = assign_buffers(graph, signature, sized, groups, program);
  std::vector<Stage> stages =
      collect(groups.in_order, [&](const Group& group) { return lower_group(sized, group, buffers); });
  reuse_variables(signature, stages, program);

  Assembler assembler(program, target, explain);
  if (explain == Explain::yes) assembler.note(explain_boundaries(sized, groups, buffers));
  for (const Stage& stage : stages) assembler.add(stage);
  assembler.finish();
  return program;
}

}  // namespace symx
