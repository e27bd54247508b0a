// Scoped settings. docs/flags.md lists the keys.
#pragma once

#include <memory>
#include <string_view>

#include "symx/export.hpp"

namespace symx {

namespace detail {
struct FlagScope;
}

/// Overrides SYMX_FLAGS on this thread while it lives: `Flags on_gpu("device=gpu");`
class SYMX_API Flags {
 public:
  [[nodiscard]] explicit Flags(std::string_view settings);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  ~Flags();

 private:
  std::shared_ptr<detail::FlagScope> scope_;
};

}  // namespace symx
