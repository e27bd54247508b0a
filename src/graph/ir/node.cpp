// Building and freeing nodes.
#include "graph/ir/node.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "core/fork.hpp"
#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/node_memory.hpp"
#include "graph/ir/same_shape.hpp"
#include "graph/ir/shape_scope.hpp"

namespace symx {
namespace {

thread_local Origin current_origin;
std::atomic<std::size_t> next_serial{0};

/// Guards the nodes' labels too.
struct Names {
  ForkSafeMutex mutex;
  std::set<std::string> lasting;
};

/// The shape of all the operands that are not scalars, if they have one. Most maps need no more of a rule.
const Shape* common_shape(const Vars& operands) {
  const Shape* common = &node_of(operands[0]).shape;
  for (const Var& operand : operands) {
    const Shape& own = node_of(operand).shape;
    if (common->empty()) common = &own;
    if (!own.empty() && own != *common) return nullptr;
  }
  return common;
}

/// The name of the file may lie in a plugin, which the nodes can outlive.
Location lasting(Location location) {
  thread_local const char* last = "";
  if (location.file == nullptr) return location;
  if (std::strcmp(location.file, last) != 0) last = lasting_name(location.file);
  return {last, location.line};
}

void limit_rank(std::size_t rank) {
  if (rank > kMaxRank) reject<ValueError>("rank {} is above the limit of {}.", rank, kMaxRank);
}

bool follows_from_host_values(const Node& node) {
  if (!node.shape.empty()) return false;
  if (node.as<Input>() != nullptr || node.as<Literal>() != nullptr || node.as<Extent>() != nullptr)
    return true;
  return node.as<Map>() != nullptr && std::all_of(node.operands.begin(), node.operands.end(),
                                                  [](const Var& v) { return node_of(v).on_host; });
}

std::shared_ptr<const std::vector<Scope>> scopes_of(const Node& node) {
  if (const auto* parameter = node.as<Parameter>())
    return std::make_shared<std::vector<Scope>>(1, parameter->scope);
  std::shared_ptr<const std::vector<Scope>> joint;
  for (const Var& operand : node.value_operands()) {
    const auto& own = node_of(operand).scopes;
    if (!own || own == joint) continue;
    if (!joint || std::includes(own->begin(), own->end(), joint->begin(), joint->end())) {
      joint = own;
      continue;
    }
    std::vector<Scope> both;
    std::set_union(own->begin(), own->end(), joint->begin(), joint->end(), std::back_inserter(both));
    if (both.size() > joint->size()) joint = std::make_shared<std::vector<Scope>>(std::move(both));
  }
  return joint;
}

std::string describe(const Var& var, int depth) {
  const Node& node = node_of(var);
  if (std::string label = node.label(); !label.empty()) return label;
  if (node.is_variable()) return "an unnamed " + node.primitive_name();
  if (node.operands.empty()) return node.primitive_name();
  if (node.is_one_of<Parameter, Row, Recall>()) return "a value in the body of " + to_string(node.origin);
  if (node.is_one_of<Final, Stacked>()) return "a result of " + to_string(node.origin);
  if (node.as<Stabilized>() != nullptr && depth > 0) return describe(node.operands[0], depth - 1);
  if (depth == 0) return "...";
  const char* operation = node.origin.operation;
  const std::string name =
      node.as<Map>() != nullptr || operation == nullptr ? node.primitive_name() : operation;
  const std::span<const Var> shown = node.data_operands().empty() ? node.operands : node.data_operands();
  return name + "(" + join(collect(shown, [&](const Var& operand) { return describe(operand, depth - 1); })) +
         ")";
}

}  // namespace

const char* lasting_name(const std::string& name) {
  auto& [mutex, names] = immortal<Names>();
  const std::lock_guard lock(mutex);
  return names.insert(name).first->c_str();
}

std::string to_string(const Origin& origin) {
  std::string operation = origin.operation != nullptr ? origin.operation : "an operation";
  if (origin.location.file == nullptr) return operation;
  const std::string_view path = origin.location.file;
  return fmt::format("{} at {}:{}", operation, path.substr(path.rfind('/') + 1), origin.location.line);
}

OriginScope::OriginScope(const Origin& origin) : outer_(std::exchange(current_origin, origin)) {}

OriginScope::OriginScope(const char* operation, Location location)
    : OriginScope(current_origin.operation != nullptr ? Origin(current_origin)
                                                      : Origin{operation, lasting(location)}) {}

OriginScope::~OriginScope() { current_origin = outer_; }

const Origin& OriginScope::current() { return current_origin; }

Node::Node(Primitive what, Vars from)
    : serial(next_serial++), operands(from), primitive(std::move(what)), origin(current_origin) {
  // A rule's cost grows with the square of the rank.
  if (is_one_of<Broadcast, Reshape>()) limit_rank(from.size() - 1);
  StaticShapes scope;
  dtype = std::visit([&](const auto& p) { return p.dtype(from); }, primitive);
  const Shape* plain = is_one_of<Map>() ? common_shape(from) : nullptr;
  shape = plain != nullptr ? *plain : values_of(scope.infer(*this));
  limit_rank(shape.size());
  on_host = follows_from_host_values(*this);
  scopes = scopes_of(*this);

  Var* own = from.empty() ? nullptr : NodeAllocator<Var>().allocate(from.size());
  std::uninitialized_move(from.begin(), from.end(), own);
  operands = {own, from.size()};
  shaped_like = find_shape_source(*this);
}

Node::~Node() {
  if (operands.empty()) return;
  // Freed from a worklist: an unrolled loop can be a million nodes deep.
  thread_local Vars* worklist = nullptr;
  Vars own_list;
  const bool is_outermost = worklist == nullptr;
  if (is_outermost) worklist = &own_list;
  Var* own = const_cast<Var*>(operands.data());
  std::move(own, own + operands.size(), std::back_inserter(*worklist));
  std::destroy_n(own, operands.size());
  free_node(own);
  if (!is_outermost) return;
  while (!own_list.empty()) {
    const Var last = std::move(own_list.back());
    own_list.pop_back();
  }
  worklist = nullptr;
}

std::span<const Var> Node::data_operands() const {
  const auto* slice = as<AxisSlice>();
  if (is_one_of<Extent, Iota, Parameter>() || (slice != nullptr && slice->gives_positions)) return {};
  if (is_marker() || is_one_of<Broadcast, SumTo, Reshape, AxisSlice, CheckIndex, Stacked>())
    return {operands.data(), 1};
  if (is_one_of<Loop>()) return LoopView(*this).from_outside;
  if (const auto* routine = as<Routine>()) return operands.first(routine->spec->ranks.size());
  return operands;
}

std::string Node::primitive_name() const {
  return std::visit([](const auto& p) { return p.name(); }, primitive);
}

std::string Node::label() const {
  if (!has_label_) return {};
  const std::lock_guard lock(immortal<Names>().mutex);
  return label_;
}

void Node::set_label(std::string label) const {
  if (label.empty() && !has_label_) return;
  const std::lock_guard lock(immortal<Names>().mutex);
  label_ = std::move(label);
  has_label_ = true;
}

const Node& detail::VarAccess::zero() { return *immortal<Var>().node_; }

Var make_node(Primitive primitive, Vars operands) {
  static_assert(alignof(Node) <= alignof(void*));
  if (const auto* loop = std::get_if<Loop>(&primitive)) operands = with_captures(*loop, operands);
  return detail::VarAccess::wrap(
      std::allocate_shared<Node>(NodeAllocator<Node>(), std::move(primitive), std::move(operands)));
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
