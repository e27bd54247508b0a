// Asks for memory on behalf of libraries that abort or hang when they cannot have it, as under `ulimit -v`.
#pragma once

#include <cstdint>
#include <string_view>

namespace symx {

/// Whether so much more could be mapped now.
bool has_headroom(std::int64_t bytes);
/// A DeviceError unless it could.
void require_headroom(std::int64_t bytes, std::string_view purpose);

}  // namespace symx
