// The whole C++ interface, but for the adapters in eigen.hpp.
#pragma once

// Programs may rely on this header for these.
#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symx/array.hpp"
#include "symx/control.hpp"
#include "symx/counters.hpp"
#include "symx/cuda_kernel.hpp"
#include "symx/custom.hpp"
#include "symx/derivatives.hpp"
#include "symx/device.hpp"
#include "symx/dlpack.hpp"
#include "symx/dtype.hpp"
#include "symx/error.hpp"
#include "symx/flags.hpp"
#include "symx/function.hpp"
#include "symx/io.hpp"
#include "symx/on_stream.hpp"
#include "symx/ops/create.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/layout.hpp"
#include "symx/ops/linalg.hpp"
#include "symx/ops/reduce.hpp"
#include "symx/ops/search.hpp"
#include "symx/ops/signal.hpp"
#include "symx/print.hpp"
#include "symx/random.hpp"
#include "symx/shape.hpp"
#include "symx/shared.hpp"
#include "symx/system.hpp"
#include "symx/var.hpp"
