// Graphs for Graphviz.
#include "graph/print/dot.hpp"

#include "graph/ir/graph.hpp"
#include "graph/ir/shape_scope.hpp"
#include "symx/print.hpp"

namespace symx {
namespace {

std::string quoted(std::string_view text) {
  std::string escaped = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return escaped + '"';
}

}  // namespace

void DotWriter::node(const std::string& id, std::string_view label, Look look) {
  const char* style = look == Look::source   ? ", shape=ellipse"
                      : look == Look::stored ? ", style=filled, fillcolor=lightblue"
                                             : "";
  nodes_ += fmt::format("  {} [label={}{}];\n", id, quoted(label), style);
}

void DotWriter::edge(const std::string& from, const std::string& to, bool faint) {
  edges_ += fmt::format("  {} -> {}{};\n", from, to, faint ? " [style=dashed, color=gray]" : "");
}

void DotWriter::begin_cluster(std::string_view label) {
  nodes_ += fmt::format("  subgraph cluster_{} {{\n  label={};\n", clusters_++, quoted(label));
}

std::string DotWriter::text() const {
  return "digraph symx {\n  node [shape=box];\n" + nodes_ + edges_ + "}\n";
}

std::string to_dot(const Vars& outputs) {
  // What a marker holds beyond its value is no part of the computation.
  const auto shown = [](const Node& node) { return node.is_marker() ? node.data_operands() : node.operands; };
  NodeMap<bool> is_output;
  for (const Var& output : outputs) is_output.try_emplace(&node_of(output));
  DotWriter dot;
  NodeMap<std::string> ids;
  int count = 0;
  for (const Var& var : topological_order(outputs, shown)) {
    const Node& node = node_of(var);
    const std::string& id = ids[&node] = fmt::format("n{}", count++);
    const std::string title =
        node.label().empty() ? node.primitive_name() : node.label() + " = " + node.primitive_name();
    dot.node(id, fmt::format("{}\n{} {}", title, to_string(node.dtype), shape_text(sizes_of(node.shape))),
             is_output.contains(&node) ? DotWriter::Look::stored
             : node.operands.empty()   ? DotWriter::Look::source
                                       : DotWriter::Look::operation);
    for (std::size_t k = 0; k < shown(node).size(); ++k)
      dot.edge(ids.at(&node_of(node.operands[k])), id, k >= node.data_operands().size());
  }
  return dot.text();
}

}  // namespace symx
