// Decides how each matrix product is computed: by BLAS, or as a generated multiply and sum.
#pragma once

#include <optional>

#include "codegen/sized/builder.hpp"

namespace symx {

struct ProductRequest {
  struct Scaling {
    Shaped value;
    std::optional<Gemm::Factor> for_blas;  // none if BLAS cannot be trusted with it at this call
  };

  Shaped a;
  Shaped b;
  Sizes product_shape;
  std::optional<Scaling> alpha;
  std::optional<Shaped> c;
  std::optional<Scaling> beta;
  Sizes shape;                // after broadcasting with c
  bool in_registers = false;  // in a lane loop, where BLAS is no help
};

/// The result must not be empty.
Shaped build_product(SizedBuilder& builder, const ProductRequest& request, const Target& target);

}  // namespace symx
