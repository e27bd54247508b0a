// Turns an ordered collective into messages.
#include "graph/ranks/messages.hpp"

#include <cstring>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ranks/collective.hpp"

namespace symx {
namespace {

/// Copying this much in and out takes a few microseconds, as does a message.
constexpr std::int64_t kMostPackedBytes = 32 << 10;

std::vector<std::int64_t> block_sizes(const RoutineCall::Core& whole, int parts, std::int64_t unit_bytes) {
  const std::int64_t rows = whole.shape[0];
  std::vector<std::int64_t> sizes(parts);
  for (int k = 0; k < parts && rows > 0; ++k)
    sizes[k] =
        (block_start(rows, parts, k + 1) - block_start(rows, parts, k)) * (whole.bytes() / rows / unit_bytes);
  return sizes;
}

/// Sends the parts for which `is_sent` holds.
template <class F>
std::int64_t send(const RoutineCall& call, Addresses addresses, Transport& transport, F is_sent) {
  const Collective& collective = *call.spec->collective;
  const int size = collective.ranks->size;
  std::vector<Transport::Parcel> parcels;
  std::int64_t messages = 0;
  for (std::size_t k = 0; k < collective.parts.size(); ++k) {
    const RoutineCall::Core& core = call.cores[k];
    if (!is_sent(k) || core.size() + call.result(k).size() == 0) continue;
    const std::byte* const own = addresses[k];
    std::byte* const result = addresses[call.array_count() + k];
    const Collective::Part& part = collective.parts[k];
    const DType real = real_dtype(core.dtype);
    switch (collective.kind) {
      case Collective::kAllReduce:
        transport.all_reduce(own, result, core.bytes() / size_bytes(real), real, collective.combine);
        break;
      case Collective::kBroadcast: transport.broadcast(own, result, core.bytes(), part.from); break;
      case Collective::kAllGather:
        transport.all_gather(own, result, block_sizes(call.result(k), size, 1));
        break;
      case Collective::kReduceScatter:
        transport.reduce_scatter(own, result, block_sizes(core, size, size_bytes(real)), real);
        break;
      default: parcels.push_back({own, result, core.bytes(), part.to, part.from});
    }
    messages += collective.kind != Collective::kShift || part.to != kNobody ? 1 : 0;
  }
  if (!parcels.empty()) transport.exchange(parcels);
  return messages;
}

bool is_small(const RoutineCall::Core& core) { return core.size() > 0 && core.bytes() <= kMostPackedBytes; }

}  // namespace

std::int64_t send_directly(const RoutineCall& call, Addresses addresses, Transport& transport) {
  return send(call, addresses, transport, [](std::size_t /*k*/) { return true; });
}

std::int64_t packing_bytes(const RoutineCall& call) {
  if (call.spec->collective->kind != Collective::kAllReduce) return 0;
  std::int64_t bytes = 0;
  int count = 0;
  for (const RoutineCall::Core& core : std::span(call.cores).first(call.array_count())) {
    bytes += is_small(core) ? core.bytes() : 0;
    count += is_small(core) ? 1 : 0;
  }
  return count > 1 ? bytes : 0;
}

void send_from_host(const RoutineCall& call, Addresses addresses, std::byte* packing) {
  const Collective& collective = *call.spec->collective;
  Ranks& ranks = *collective.ranks;
  const Addresses results = addresses.subspan(call.array_count());
  const std::int64_t packed_bytes = packing_bytes(call);
  const auto is_packed = [&](std::size_t k) { return packed_bytes > 0 && is_small(call.cores[k]); };
  const auto for_each_packed = [&](const auto& copy) {
    std::byte* place = packing;
    for (std::size_t k = 0; k < collective.parts.size(); ++k) {
      if (is_packed(k)) copy(k, std::exchange(place, place + call.cores[k].bytes()), call.cores[k].bytes());
    }
  };
  if (packed_bytes > 0) {
    const DType real = real_dtype(call.cores[0].dtype);
    for_each_packed([&](auto k, std::byte* place, auto bytes) { std::memcpy(place, addresses[k], bytes); });
    ranks.host->all_reduce(packing, packing, packed_bytes / size_bytes(real), real, collective.combine);
    for_each_packed([&](auto k, std::byte* place, auto bytes) { std::memcpy(results[k], place, bytes); });
    ++ranks.messages;
  }
  ranks.messages += send(call, addresses, *ranks.host, [&](std::size_t k) { return !is_packed(k); });
  for (std::size_t k = 0; k < collective.parts.size(); ++k) {
    if (collective.kind == Collective::kShift && collective.parts[k].from == kNobody)
      std::fill_n(results[k], call.result(k).bytes(), std::byte{0});
  }
}

std::vector<Array> evaluate_collective(const RoutineCall& call, Values arrays, Agreement& agreement) {
  std::vector<Array> cores =
      collect(arrays, [](const Array& x) { return packed_copy(view_of(x), x.dtype()); });
  for (const RoutineCall::Core& core : std::span(call.cores).subspan(arrays.size()))
    cores.push_back(allocate(core.dtype, core.shape));
  if (call.spec->collective->kind != Collective::kJoin) {
    const Storage packing(host_memory(), packing_bytes(call));
    const std::vector<std::byte*> addresses = collect(cores, [](const Array& x) { return view_of(x).data; });
    agreement.require(claims_of(call));
    agreement.set_can_tell(false);
    send_from_host(call, addresses, packing.data());
    agreement.set_can_tell(true);
  }
  return {cores.begin() + std::ssize(arrays), cores.end()};
}

}  // namespace symx
