// Collectives on GPUs, through pinned host memory.
#include "core/counters.hpp"
#include "core/support.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/ranks/messages.hpp"
#include "runtime/cuda/collectives.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

std::int64_t room_for(const RoutineCall::Core& core) { return round_up(core.bytes(), 256); }

/// Whether no other rank wants what this one has.
bool is_unread(const Collective& collective, std::size_t k) {
  return k >= collective.parts.size() ||
         (collective.kind == Collective::kBroadcast && collective.parts[k].from != collective.ranks->rank) ||
         (collective.kind == Collective::kShift && collective.parts[k].to == kNobody);
}

}  // namespace

std::int64_t staging_bytes(const RoutineCall& call) {
  std::int64_t bytes = packing_bytes(call);
  for (const RoutineCall::Core& core : call.cores) bytes += room_for(core);
  return bytes;
}

// It holds no Turn while it waits, so other threads can use the GPU.
void send_by_host(const RoutineCall& call, Addresses addresses, int ordinal, std::byte* staging) {
  Gpu& device = gpu(ordinal);
  const std::vector<std::byte*> copies = collect(call.cores, [&](const RoutineCall::Core& core) {
    return std::exchange(staging, staging + room_for(core));
  });
  const auto move = [&](std::size_t first, std::size_t end, const auto& copy) {
    {
      const Turn turn(device.queue);
      for (std::size_t k = first; k < end; ++k) {
        if (call.cores[k].size() > 0)
          driver().check(copy(k, call.cores[k].bytes(), device.queue.stream()), "stage a message");
      }
    }
    device.backend.wait();
  };
  move(0, call.array_count(), [&](std::size_t k, std::int64_t bytes, Stream stream) {
    if (is_unread(*call.spec->collective, k)) return 0;
    totals.bytes_to_host += bytes;
    return driver().download(copies[k], addresses[k], bytes, stream);
  });
  send_from_host(call, copies, staging);
  move(call.array_count(), copies.size(), [&](std::size_t k, std::int64_t bytes, Stream stream) {
    totals.bytes_to_device += bytes;
    return driver().upload(addresses[k], copies[k], bytes, stream);
  });
}

}  // namespace symx::cuda
