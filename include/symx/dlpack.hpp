// Arrays to and from other libraries, without a copy. It needs no DLPack header.
#pragma once

#include "symx/array.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace symx {

/// Each waits for pending work. The memory lives until the tensor's deleter is called. Only the versioned
/// form can say that it is read-only, so the other refuses a view of const data.
SYMX_API DLManagedTensor* to_dlpack(const Array& array);
SYMX_API DLManagedTensorVersioned* to_dlpack_versioned(const Array& array);

/// Each takes the tensor over, and calls its deleter when the last handle goes. If it throws, the tensor is
/// still the caller's.
SYMX_API Array from_dlpack(DLManagedTensor* tensor);
SYMX_API Array from_dlpack(DLManagedTensorVersioned* tensor);

}  // namespace symx
