// The way from a graph and a call's signature to a program.
#include <numeric>

#include "codegen/buffers.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// The variables, then the constants.
std::vector<BufferId> add_sources(const Graph& graph, const Signature& signature, const SizedGraph& sized,
                                  Program& program) {
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    const Layout& layout = signature.variables[i];
    const std::int64_t span =
        element_count(layout.binding.shape) == 0 ? 0 : reach_of(layout.binding.shape, layout.strides).span();
    program.buffers.push_back(
        {Buffer::kVariable, graph.variables[i].dtype(), span, layout.aligned, layout.by_value});
    program.buffers.back().starts_lowest = std::all_of(layout.strides.begin(), layout.strides.end(),
                                                       [](std::int64_t stride) { return stride >= 0; });
  }
  for (const Array& constant : sized.constants)
    program.buffers.push_back({.role = Buffer::kConstant,
                               .dtype = constant.dtype(),
                               .span = constant.size(),
                               .constant = constant});
  std::vector<BufferId> sources(program.buffers.size());
  std::iota(sources.begin(), sources.end(), 0);
  return sources;
}

std::vector<BufferId> add_results(const SizedGraph& sized, Program& program) {
  for (const SizedGraph::Result& result : sized.results) {
    program.results.push_back({result.dtype, result.shape, static_cast<BufferId>(program.buffers.size())});
    program.buffers.push_back({Buffer::kResult, result.dtype, element_count(result.shape)});
  }
  return collect(program.results, [](const Program::Result& result) { return result.buffer; });
}

void reuse_variables(const Signature& signature, std::vector<Stage>& stages, Program& program) {
  std::vector<Overwrite> wishes;
  for (std::size_t i = 0; i < signature.overwrites.size(); ++i) {
    const BufferId variable = signature.overwrites[i];
    if (variable != Signature::kNothing && !program.buffers[variable].by_value &&
        signature.variables[variable].binding.shape == program.results[i].shape)
      wishes.push_back({program.results[i].buffer, variable});
  }
  const std::map<BufferId, BufferId> in_place = overwrite_where_safe(stages, wishes, true);
  for (Program::Result& result : program.results) {
    if (in_place.contains(result.buffer)) result.buffer = in_place.at(result.buffer);
  }
}

}  // namespace

Program generate(const Graph& graph, const Signature& signature, const Target& target, Explain explain) {
  const SizedGraph sized = specialize(graph, signature, target);
  Program program{.checks = sized.checks, .formulas = sized.formulas};
  const std::vector<BufferId> sources = add_sources(graph, signature, sized, program);
  const std::vector<BufferId> results = add_results(sized, program);
  const BufferId faults =
      sized.checks.empty() ? -1 : add_temporary(program, DType::int64, std::ssize(sized.checks));
  std::vector<Stage> stages = Stager(program, target, faults, explain).stage(sized, sources, results);
  reuse_variables(signature, stages, program);
  assemble(stages, faults, signature.has_ranks, target, explain, program);
  return program;
}

}  // namespace symx
