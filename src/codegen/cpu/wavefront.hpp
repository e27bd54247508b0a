// The CPU's form of a time tile needs no kernel of its own: the runtime runs the stages over a few rows at a
// time. This finds what it must know.
#pragma once

#include "codegen/loops/stencil.hpp"

namespace symx::cpu {

/// The stages must then be emitted as they are, with their axes unmerged.
std::optional<Wavefront> find_wavefront(const Stencil& stencil, std::span<const Buffer> buffers);

}  // namespace symx::cpu
