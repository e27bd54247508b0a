// The bodies of loops and vmaps that this thread is building.
#include "graph/ops/open_body.hpp"

#include <algorithm>
#include <utility>

#include "graph/ir/graph.hpp"

namespace symx {
namespace {

thread_local const OpenBody* innermost = nullptr;

[[noreturn]] void refuse(const Var& var, Scope scope) {
  const Vars nodes = nodes_within(scope, std::span(&var, 1));
  reject<ValueError>(
      "{} belongs to the body of {}, and means nothing outside it. Return it from the body, in the state "
      "or as an output.",
      same(var, nodes[0]) ? "a value" : describe(var), to_string(node_of(nodes[0]).origin));
}

}  // namespace

OpenBody::OpenBody(Var index, bool is_rehearsal)
    : outer_(innermost), index_(std::move(index)), is_rehearsal_(is_rehearsal || in_rehearsal()) {
  if (std::ssize(indices()) >= kMostNesting)
    fail_at<ValueError>(node_of(index_).origin, "loops and vmaps nest at most {} deep.", kMostNesting);
  innermost = this;
}

OpenBody::~OpenBody() { innermost = outer_; }

Vars OpenBody::indices() {
  Vars list;
  for (const OpenBody* body = innermost; body != nullptr; body = body->outer_)
    list.insert(list.begin(), body->index_);
  return list;
}

bool OpenBody::in_rehearsal() { return innermost != nullptr && innermost->is_rehearsal_; }

void OpenBody::refuse_escaped(const Var& var) {
  if (!node_of(var).scopes) return;
  const Vars open = indices();
  for (const Scope scope : *node_of(var).scopes) {
    if (std::none_of(open.begin(), open.end(),
                     [&](const Var& index) { return node_of(index).is_within(scope); }))
      refuse(var, scope);
  }
}

void refuse_within_body(const Var& var) {
  if (node_of(var).scopes) refuse(var, node_of(var).scopes->back());
}

}  // namespace symx
