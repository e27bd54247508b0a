// Makes random programs.
#pragma once

#include "fuzz/oracle.hpp"

namespace fuzz {

/// An operation with a body counts once.
Program generate(std::uint64_t seed, int most_operations);
/// Some leaves and then one statement, or nothing if no suitable operands were found.
std::optional<Program> generate_example(const Operation& operation, std::uint64_t seed);

}  // namespace fuzz
