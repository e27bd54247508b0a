// Building and freeing nodes.
#include "graph/ir/node.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

thread_local Origin current_origin;
std::atomic<std::size_t> next_serial{0};
std::mutex label_mutex;

/// Shapes as they are known while the graph is built.
class StaticShapes final : public ShapeScope {
 public:
  Sizes shape(const Var& var) const override { return sizes_of(node_of(var).shape); }

  Size extent(const Var& var) override {
    const Node& node = node_of(var);
    if (!node.on_host) {
      reject<ValueError>(
          "the extent {} depends on array data. An extent may follow only from shapes and scalar inputs: "
          "pass "
          "it as a scalar input, or compute at the full size and select with where.",
          describe(var));
    }
    if (const Scalar* value = literal_value(var)) return value->as<std::int64_t>();
    if (const auto* extent = node.as<Extent>()) return shape(node.operands[0])[extent->axis];
    return Size::unknown();
  }

  Sizes variable_shape(const Node& /*node*/, const Shape& declared) override { return sizes_of(declared); }
  Size derived(const Node& /*node*/, std::int64_t value) override { return value; }
  void equate(const Size& /*a*/, const Size& /*b*/) override {}
};

bool follows_from_host_values(const Node& node) {
  if (!node.shape.empty()) return false;
  if (node.as<Input>() != nullptr || node.as<Literal>() != nullptr || node.as<Extent>() != nullptr)
    return true;
  return node.as<Map>() != nullptr && std::all_of(node.operands.begin(), node.operands.end(),
                                                  [](const Var& v) { return node_of(v).on_host; });
}

std::string describe(const Var& var, int depth) {
  const Node& node = node_of(var);
  if (std::string label = node.label(); !label.empty()) return label;
  if (node.is_variable()) return "an unnamed " + node.primitive_name();
  if (node.operands.empty()) return node.primitive_name();
  if (depth == 0) return "...";
  const char* operation = node.origin.operation;
  const std::string name =
      node.as<Map>() != nullptr || operation == nullptr ? node.primitive_name() : operation;
  const std::span<const Var> shown = node.data_operands().empty() ? node.operands : node.data_operands();
  return name + "(" + join(collect(shown, [&](const Var& operand) { return describe(operand, depth - 1); })) +
         ")";
}

}  // namespace

std::string to_string(const Origin& origin) {
  std::string operation = origin.operation != nullptr ? origin.operation : "an operation";
  if (origin.location.file == nullptr) return operation;
  const std::string_view path = origin.location.file;
  return fmt::format("{} at {}:{}", operation, path.substr(path.rfind('/') + 1), origin.location.line);
}

OriginScope::OriginScope(const Origin& origin) : outer_(std::exchange(current_origin, origin)) {}

OriginScope::OriginScope(const char* operation, Location location)
    : OriginScope(current_origin.operation != nullptr ? Origin(current_origin)
                                                      : Origin{operation, location}) {}

OriginScope::~OriginScope() { current_origin = outer_; }

const Origin& OriginScope::current() { return current_origin; }

Node::Node(Primitive what, Vars from)
    : primitive(std::move(what)), operands(std::move(from)), origin(current_origin), serial(next_serial++) {
  StaticShapes scope;
  dtype = std::visit([&](const auto& p) { return p.dtype(operands); }, primitive);
  shape = values_of(scope.infer(*this));
  if (shape.size() > kMaxRank)
    reject<ValueError>("rank {} is above the limit of {}.", shape.size(), kMaxRank);
  on_host = follows_from_host_values(*this);
}

Node::~Node() {
  // Freed from a worklist: an unrolled loop can be a million nodes deep.
  thread_local Vars* worklist = nullptr;
  if (worklist != nullptr) {
    std::move(operands.begin(), operands.end(), std::back_inserter(*worklist));
    return;
  }
  worklist = &operands;
  while (!operands.empty()) {
    const Var last = std::move(operands.back());
    operands.pop_back();
  }
  worklist = nullptr;
}

std::span<const Var> Node::data_operands() const {
  if (as<Extent>() != nullptr || as<Iota>() != nullptr) return {};
  if (as<Broadcast>() != nullptr || as<Reshape>() != nullptr) return {operands.data(), 1};
  return operands;
}

std::string Node::primitive_name() const {
  return std::visit([](const auto& p) { return p.name(); }, primitive);
}

std::string Node::label() const {
  const std::lock_guard lock(label_mutex);
  return label_;
}

void Node::set_label(std::string label) const {
  const std::lock_guard lock(label_mutex);
  label_ = std::move(label);
}

const Node& detail::VarAccess::zero() { return *immortal<Var>().node_; }

Var make_node(Primitive primitive, Vars operands) {
  return detail::VarAccess::wrap(std::make_shared<Node>(std::move(primitive), std::move(operands)));
}

const Scalar* literal_value(const Var& var) {
  const auto* found = node_of(var).as<Literal>();
  return found != nullptr ? &found->value : nullptr;
}

bool is_weak(const Var& var) {
  const auto* found = node_of(var).as<Literal>();
  return found != nullptr && found->weak;
}

std::string describe(const Var& var) { return describe(var, 2); }

}  // namespace symx
