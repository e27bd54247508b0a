// From a sized graph to its stages.
#include "codegen/stages.hpp"

#include <algorithm>
#include <set>

#include "codegen/buffers.hpp"
#include "codegen/loops/body.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// An array that is worked on in place has its result's buffer.
LibraryCall lower_call(const SizedGraph& graph, NodeId id, const std::vector<BufferId>& buffers) {
  LibraryCall call{graph[id].as<sized::Call>()->routine, {}, graph[id].as<sized::Call>()->offsets};
  const std::vector<NodeId> nodes = concatenated(graph[id].operands, graph.parts_of(id));
  auto next = nodes.begin();
  for (const RoutineCall::Core& core : call.routine->cores)
    call.buffers.push_back(core.size() > 0 ? buffers[*next++] : -1);
  if (call.routine->works_in_place()) call.buffers[0] = call.buffers[call.routine->array_count()];
  return call;
}

using Lines = std::map<std::pair<const char*, int>, Origin>;

void add_lines(const SizedNode& node, Lines& lines) {
  const auto [file, line] = node.origin.location;
  if (file != nullptr && !node.is_leaf()) lines.try_emplace({file, line}, node.origin);
  const SizedGraph* body = node.is_one_of<sized::LaneLoop>() ? &node.as<sized::LaneLoop>()->body->graph
                           : node.is_one_of<sized::SteppedLoop>()
                               ? &node.as<sized::SteppedLoop>()->body->graph
                               : nullptr;
  if (body == nullptr) return;
  for (const SizedNode& inner : body->nodes) add_lines(inner, lines);
}

std::vector<Origin> origins_of(const SizedGraph& graph, const Group& group) {
  Lines lines;
  if (group.alone) add_lines(graph[*group.alone], lines);
  for (const Evaluation& evaluation : group.evaluations) add_lines(graph[evaluation.node], lines);
  return collect(lines, [](const auto& line) { return line.second; });
}

}  // namespace

bool Stage::calls_library() const {
  const auto any_does = [](const std::vector<Stage>& stages) {
    return std::any_of(stages.begin(), stages.end(),
                       [](const Stage& stage) { return stage.calls_library(); });
  };
  return call || (loop && (any_does(loop->test) || any_does(loop->body)));
}

bool Stage::can_fault() const {
  if (loop) return loop->repeat.faults >= 0;
  return kernel && std::any_of(kernel->exprs.begin(), kernel->exprs.end(),
                               [](const Expr& expr) { return expr.can_fault(); });
}

std::vector<BufferId> Stage::reads() const {
  std::vector<BufferId> buffers = collect(gates, [](const Gate& gate) { return gate.buffer; });
  if (product) return concatenated(buffers, std::array{product->a, product->b});
  if (call) {
    const std::span<const BufferId> arrays = std::span(call->buffers).first(call->routine->array_count());
    return concatenated(buffers, arrays.subspan(copy ? 1 : 0));
  }
  if (loop) return concatenated(buffers, loop->imports, loop->slots);
  for (const Expr& expr : kernel->exprs) {
    if (expr.kind == Expr::kLoad) buffers.push_back(expr.source);
  }
  return buffers;
}

std::vector<BufferId> Stage::writes() const {
  if (product) return {product->c};
  if (call) return to_vector(std::span(call->buffers).subspan(call->routine->array_count()));
  return loop ? loop->slots : collect(kernel->all_stores(), [](const Store& store) { return store.buffer; });
}

void Stage::rename(const std::function<BufferId(BufferId)>& renamed) {
  const auto update = [&](auto&... ids) { ((ids = ids < 0 ? ids : renamed(ids)), ...); };
  for (Gate& gate : gates) update(gate.buffer);
  if (copy) update(copy->from, copy->to);
  if (product) update(product->a, product->b, product->c);
  for (BufferId& id : call ? call->buffers : std::span<BufferId>()) update(id);
  if (kernel) {
    for (Store& store : kernel->stores) update(store.buffer);
    for (KernelLoop& own : kernel->loops) {
      for (Store& store : own.stores) update(store.buffer);
    }
    for (Expr& expr : kernel->exprs) {
      if (expr.kind == Expr::kLoad) update(expr.source);
    }
  }
  if (!loop) return;
  for (auto* stages : {&loop->test, &loop->body}) {
    for (Stage& stage : *stages) stage.rename(renamed);
  }
  for (auto* transfers : {&loop->repeat.rotation, &loop->repeat.results}) {
    for (Transfer& transfer : *transfers) update(transfer.from, transfer.to);
  }
  for (auto* ids : {&loop->slots, &loop->imports}) {
    for (BufferId& id : *ids) update(id);
  }
}

BufferId add_temporary(Program& program, DType dtype, std::int64_t count) {
  program.buffers.push_back({Buffer::kTemporary, dtype, count});
  return static_cast<BufferId>(program.buffers.size()) - 1;
}

std::vector<Stage> Stager::stage(const SizedGraph& graph, std::span<const BufferId> sources,
                                 std::span<const BufferId> results, bool shields_results) {
  const Groups groups = fuse(graph, target_);
  const auto first_own = static_cast<BufferId>(program_.buffers.size());
  std::vector<BufferId> buffers = collect(graph.nodes, [&](const SizedNode& node) {
    return node.is_one_of<sized::Load>() ? sources[node.as<sized::Load>()->source] : -1;
  });
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (graph.results[i].node) buffers[*graph.results[i].node] = results[i];
  }
  for (const Group& group : groups.in_order) {
    if (group.alone && graph[*group.alone].is_one_of<sized::SteppedLoop>())
      place_slots(graph, *group.alone, buffers);
  }
  for (const auto& [id, reason] : groups.why_stored) {
    if (buffers[id] < 0) buffers[id] = add_temporary(program_, graph[id].dtype, graph[id].size());
  }
  if (explains_) {
    program_.explanation += (program_.explanation.empty() ? "At these shapes:\n" : "In a loop:\n") +
                            dump(graph) + "Stored values:\n";
    for (const auto& [node, reason] : groups.why_stored)
      program_.explanation +=
          fmt::format("  {} in b{}, because {}\n", describe(graph, node), buffers[node], reason);
  }
  std::vector<Stage> stages =
      collect(groups.in_order, [&](const Group& group) { return lower_group(graph, group, buffers); });
  std::set<BufferId> pinned;
  for (const Stage& stage : stages) {
    if (shields_results && stage.product) pinned.insert(stage.product->c);
  }
  elide_copies(stages, [&](BufferId id) { return id >= first_own && !pinned.contains(id); });
  return stages;
}

Stage Stager::lower_group(const SizedGraph& graph, const Group& group, const std::vector<BufferId>& buffers) {
  Stage stage{.gates = collect(group.conditions,
                               [&](const auto& condition) {
                                 return Gate{buffers[condition.first], condition.second};
                               }),
              .origins = origins_of(graph, group)};
  const SizedNode* node = group.alone ? &graph[*group.alone] : nullptr;
  if (node != nullptr && node->is_one_of<sized::SteppedLoop>()) {
    stage.loop = stage_loop(graph, *group.alone, buffers);
  } else if (node != nullptr && node->is_one_of<sized::Product>()) {
    stage.product = BlasProduct{node->as<sized::Product>()->gemm, buffers[node->operands[0]],
                                buffers[node->operands[1]], buffers[*group.alone]};
    if (node->operands.size() == 3) stage.copy = Transfer{buffers[node->operands[2]], buffers[*group.alone]};
  } else if (node != nullptr && node->is_one_of<sized::Call>()) {
    const LibraryCall& call = stage.call.emplace(lower_call(graph, *group.alone, buffers));
    if (call.routine->works_in_place()) stage.copy = Transfer{buffers[node->operands[0]], call.buffers[0]};
  } else {
    stage.kernel = lower(graph, group, buffers, faults_, target_);
    if (node != nullptr && node->is_one_of<sized::Scatter>())
      stage.copy = Transfer{buffers[node->operands[0]], buffers[*group.alone]};
  }
  return stage;
}

}  // namespace symx
