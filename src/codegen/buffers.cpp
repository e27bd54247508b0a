// Gives memory to the nodes that are stored, and lets results overwrite variables where that is safe.
#include "codegen/buffers.hpp"

#include <algorithm>
#include <numeric>

#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// Apart from its copy.
std::vector<BufferId> reads_of(const Stage& stage) {
  if (stage.call) return {stage.call->a, stage.call->b};
  std::vector<BufferId> reads;
  for (const Expr& expr : stage.kernel->exprs) {
    if (expr.kind == Expr::kLoad) reads.push_back(expr.source);
  }
  return reads;
}

/// The last stage that reads each buffer and the first that writes it, or -1.
struct Accesses {
  std::vector<int> last_read;
  std::vector<int> first_write;
  int last_check = -1;

  Accesses(const std::vector<Stage>& stages, std::size_t buffers)
      : last_read(buffers, -1), first_write(buffers, -1) {
    for (int i = 0; i < std::ssize(stages); ++i) {
      const Stage& stage = stages[i];
      const auto write = [&](BufferId id) { first_write[id] = first_write[id] < 0 ? i : first_write[id]; };
      if (stage.can_fault()) last_check = i;
      if (stage.copy) last_read[stage.copy->from] = i;
      for (const BufferId id : reads_of(stage)) last_read[id] = i;
      if (stage.call) write(stage.call->c);
      if (!stage.kernel) continue;
      for (const Store& store : stage.kernel->stores) write(store.buffer);
    }
  }
};

bool reads_only_what_it_writes(const Stage& stage, BufferId variable, BufferId result) {
  if (stage.call || stage.copy) return !contains(reads_of(stage), variable);
  const Kernel& kernel = *stage.kernel;
  return std::all_of(kernel.exprs.begin(), kernel.exprs.end(), [&](const Expr& expr) {
    const auto same_element = [&](const Store& store) {
      return store.buffer == result && store.address == expr.index && expr.operands.empty();
    };
    return expr.kind != Expr::kLoad || expr.source != variable ||
           std::any_of(kernel.stores.begin(), kernel.stores.end(), same_element);
  });
}

void rename(Stage& stage, const std::vector<BufferId>& renamed) {
  if (stage.copy) stage.copy = {renamed[stage.copy->from], renamed[stage.copy->to]};
  if (stage.call)
    stage.call = {stage.call->gemm, renamed[stage.call->a], renamed[stage.call->b], renamed[stage.call->c]};
  if (!stage.kernel) return;
  for (Store& store : stage.kernel->stores) store.buffer = renamed[store.buffer];
  for (Expr& expr : stage.kernel->exprs) {
    if (expr.kind == Expr::kLoad) expr.source = renamed[expr.source];
  }
}

}  // namespace

std::vector<BufferId> assign_buffers(const Graph& graph, const Signature& signature, const SizedGraph& sized,
                                     const Groups& groups, Program& program) {
  const auto add = [&](Buffer buffer) {
    program.buffers.push_back(std::move(buffer));
    return static_cast<BufferId>(program.buffers.size()) - 1;
  };
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    const Layout& layout = signature.variables[i];
    const std::int64_t span =
        element_count(layout.binding.shape) == 0 ? 0 : reach_of(layout.binding.shape, layout.strides).span();
    add({Buffer::kVariable, graph.variables[i].dtype(), span, layout.aligned, layout.by_value});
  }
  for (const Array& constant : sized.constants) {
    add({.role = Buffer::kConstant,
         .dtype = constant.dtype(),
         .span = constant.size(),
         .constant = constant});
  }

  std::vector<BufferId> buffers = collect(sized.nodes, [](const SizedNode& node) {
    return node.as<sized::Load>() != nullptr ? node.as<sized::Load>()->source : -1;
  });
  for (const SizedGraph::Result& result : sized.results) {
    program.results.push_back(
        {result.dtype, result.shape, add({Buffer::kResult, result.dtype, element_count(result.shape)})});
    if (result.node) buffers[*result.node] = program.results.back().buffer;
  }
  for (const auto& [id, reason] : groups.why_stored) {
    if (buffers[id] < 0) buffers[id] = add({Buffer::kTemporary, sized[id].dtype, sized[id].size()});
  }
  return buffers;
}

bool Stage::can_fault() const {
  return kernel && std::any_of(kernel->exprs.begin(), kernel->exprs.end(),
                               [](const Expr& expr) { return expr.can_fault(); });
}

void elide_copies(std::vector<Stage>& stages, const Program& program) {
  std::vector<BufferId> renamed(program.buffers.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  std::vector<bool> read_later(program.buffers.size());
  for (std::size_t i = stages.size(); i-- > 0;) {
    for (const BufferId id : reads_of(stages[i])) read_later[id] = true;
    if (!stages[i].copy) continue;
    const auto [from, to] = *stages[i].copy;
    if (program.buffers[from].role == Buffer::kTemporary && !read_later[from]) renamed[from] = renamed[to];
    read_later[from] = true;
  }
  for (Stage& stage : stages) rename(stage, renamed);
}

void reuse_variables(const Signature& signature, std::vector<Stage>& stages, Program& program) {
  const Accesses accesses(stages, program.buffers.size());
  std::vector<BufferId> renamed(program.buffers.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  for (std::size_t i = 0; i < signature.overwrites.size(); ++i) {
    const BufferId variable = signature.overwrites[i];
    Program::Result& result = program.results[i];
    const int writer = accesses.first_write[result.buffer];
    if (variable == Signature::kNothing || writer < 0 || program.buffers[variable].by_value ||
        signature.variables[variable].binding.shape != result.shape ||
        accesses.last_read[variable] > writer || accesses.last_check >= writer ||
        !reads_only_what_it_writes(stages[writer], variable, result.buffer)) {
      continue;
    }
    renamed[result.buffer] = variable;
    result.buffer = variable;
  }
  for (Stage& stage : stages) rename(stage, renamed);
}

}  // namespace symx
