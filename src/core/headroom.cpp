// Asks for memory on behalf of libraries.
#include "core/headroom.hpp"

#include <sys/mman.h>

#include "core/error.hpp"
#include "core/memory.hpp"

namespace symx {

bool has_headroom(std::int64_t bytes) {
  const auto can_map = [&] {
    void* const block =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return block != MAP_FAILED && munmap(block, bytes) == 0;
  };
  if (can_map()) return true;
  host_memory().trim();
  return can_map();
}

void require_headroom(std::int64_t bytes, std::string_view purpose) {
  if (!has_headroom(bytes))
    fail<DeviceError>("out of memory on cpu: {} may need {} bytes more.", purpose, bytes);
}

}  // namespace symx
