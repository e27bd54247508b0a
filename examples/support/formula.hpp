// Turns a formula that a user typed into a graph.
#pragma once

#include <symx/var.hpp>

#include <functional>
#include <string>
#include <string_view>

namespace examples {

/// A formula has numbers, names, `pi`, brackets, + - * /, ^ or ** for powers, and the functions exp, log,
/// sqrt, abs, sin, cos, tan, atan, tanh and erf. `value_of` is asked at each use of a name, from left to
/// right.
symx::Var parse_formula(std::string_view text, const std::function<symx::Var(const std::string&)>& value_of);

}  // namespace examples
