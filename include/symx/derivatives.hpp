// Derivatives, as new graphs that can be differentiated again.
//
// They are taken with respect to any floating or complex Var, an intermediate too: that very node, not an
// equal expression built again. For a real cost and a complex z, the gradient is d/dRe + i d/dIm.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "symx/array.hpp"
#include "symx/shared.hpp"
#include "symx/var.hpp"

namespace symx {

// The cost is a real scalar. A gradient has its variable's dtype and run-time shape.
SYMX_API Var grad(In cost, In wrt);
SYMX_API Vars grad(In cost, const Vars& wrt);
SYMX_API Vars grad(In cost, std::initializer_list<Var> wrt);
SYMX_API Vars grad(In cost, const std::vector<Shared>& wrt);

/// Forward mode: how each output moves as each of `wrt` moves along its tangent, which broadcasts to it.
SYMX_API Vars jvp(const Vars& outputs, const Vars& wrt, const Vars& tangents,
                  detail::Location location = detail::Location::here());
/// Reverse mode: the gradients of the sum of `real(conj(cotangent) * output)`, with the cotangents held
/// fixed. Each cotangent broadcasts to its output.
SYMX_API Vars vjp(const Vars& outputs, const Vars& wrt, const Vars& cotangents,
                  detail::Location location = detail::Location::here());

/// y's axes, then x's. For a real y each row is a gradient. For a complex y it is the derivative along the
/// real part of x, which for an analytic function is the complex derivative.
SYMX_API Var jacobian(In y, In x);
SYMX_API Vars jacobian(In y, const Vars& xs);
SYMX_API Vars jacobian(In y, std::initializer_list<Var> xs);
/// The Jacobian of the gradient. The forms that take a list give one for each x.
SYMX_API Var hessian(In cost, In x);
SYMX_API Vars hessian(In cost, const Vars& xs);
SYMX_API Vars hessian(In cost, std::initializer_list<Var> xs);

/// The same value, which derivatives take for a constant.
SYMX_API Var stop_gradient(In x);

// These return `value` with a derivative of the caller's with respect to `inputs`, through which alone it may
// depend on what is differentiated. The rule runs once, at this call, and `result` stands for the Var
// returned.

/// The rule gives the result's tangent. Reverse mode needs it to be linear in the tangents.
SYMX_API Var custom_jvp(In value, const Vars& inputs,
                        const std::function<Var(const Var& result, const Vars& tangents)>& rule);
/// The rule gives each input's cotangent. Forward mode needs it to be linear in the cotangent.
SYMX_API Var custom_vjp(In value, const Vars& inputs,
                        const std::function<Vars(const Var& result, const Var& cotangent)>& rule);

struct GradientCheck {
  // 0 chooses each of these two from the narrowest floating dtype involved.
  double step = 0;       // of the central differences, relative to the size of an element, or to 1
  double tolerance = 0;  // relative to the size of the derivative
  int directions = 3;    // random ones, for each input
  std::uint64_t seed = 1;
};

/// Checks both modes' derivatives of y against finite differences at `point`, which has a value for each of
/// `inputs`. Integer and boolean inputs are held fixed. Returns the largest relative difference, and throws a
/// NumericError that names the input and the mode if it is above the tolerance.
SYMX_API double verify_grad(In y, const Vars& inputs, const std::vector<Array>& point,
                            const GradientCheck& check = {});

}  // namespace symx
