// Collectives straight between GPUs, by NCCL.
#include <set>

#include "core/support.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/ranks/messages.hpp"
#include "runtime/cuda/collectives.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

using Comm = struct OpaqueComm*;
struct UniqueId {
  std::array<std::byte, 128> bytes;
};
constexpr int kBytes = 1;  // ncclUint8

struct Api {
  void check(int status, const char* doing) const {
    if (status != 0)
      fail<DeviceError>(
          "cannot {} with NCCL: {}. NCCL_DEBUG=WARN tells more, and GpuRoute::staged does without it.", doing,
          error_string(status));
  }

  Library library{kNccl};
  const char* (*error_string)(int) = library["ncclGetErrorString"];
  int (*get_unique_id)(UniqueId*) = library["ncclGetUniqueId"];
  int (*init_rank)(Comm*, int, UniqueId, int) = library["ncclCommInitRank"];
  int (*destroy)(Comm) = library["ncclCommDestroy"];
  int (*start_group)() = library["ncclGroupStart"];
  int (*end_group)() = library["ncclGroupEnd"];
  int (*all_reduce)(const void*, void*, std::size_t, int, int, Comm, Stream) = library["ncclAllReduce"];
  int (*reduce)(const void*, void*, std::size_t, int, int, int, Comm, Stream) = library["ncclReduce"];
  int (*broadcast)(const void*, void*, std::size_t, int, int, Comm, Stream) = library["ncclBroadcast"];
  int (*all_gather)(const void*, void*, std::size_t, int, Comm, Stream) = library["ncclAllGather"];
  int (*reduce_scatter)(const void*, void*, std::size_t, int, int, Comm,
                        Stream) = library["ncclReduceScatter"];
  int (*send)(const void*, std::size_t, int, int, Comm, Stream) = library["ncclSend"];
  int (*receive)(void*, std::size_t, int, int, Comm, Stream) = library["ncclRecv"];
};

int type_of(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::float32 ? 7 : 8;
  return (size_bytes(dtype) == 4 ? 2 : 4) + (is_signed(dtype) ? 0 : 1);
}

int operation_of(Transport::Combine combine) { return std::array{0, 2, 3}.at(static_cast<int>(combine)); }

/// Its calls come within a Turn and a group.
class Nccl final : public Transport {
 public:
  Nccl(Queue& queue, const Ranks& ranks, const UniqueId& id) : queue_(queue), rank_(ranks.rank) {
    const ContextScope scope(queue.context());
    api_.check(api_.init_rank(&comm_, ranks.size, id, ranks.rank), "connect the GPUs");
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() override {
    const ContextScope scope(queue_.context());
    // At the end of a process the driver may be gone.
    if (queue_.drain() == 0) api_.destroy(comm_);
  }

  void all_reduce(const std::byte* own, std::byte* result, std::int64_t count, DType dtype,
                  Combine combine) override {
    call(api_.all_reduce, own, result, count, type_of(dtype), operation_of(combine));
  }

  void broadcast(const std::byte* own, std::byte* result, std::int64_t bytes, int root) override {
    call(api_.broadcast, own, result, bytes, kBytes, root);
  }

  // NCCL takes only even blocks, so others go one by one.
  void all_gather(const std::byte* own, std::byte* result, Counts bytes) override {
    if (are_even(bytes)) return call(api_.all_gather, own, result, bytes[0], kBytes);
    for (int root = 0; root < std::ssize(bytes) && bytes[root] > 0; result += bytes[root++])
      broadcast(root == rank_ ? own : result, result, bytes[root], root);
  }

  void reduce_scatter(const std::byte* own, std::byte* result, Counts counts, DType dtype) override {
    const int sum = operation_of(Combine::sum);
    if (are_even(counts)) return call(api_.reduce_scatter, own, result, counts[0], type_of(dtype), sum);
    for (int root = 0; root < std::ssize(counts) && counts[root] > 0;
         own += counts[root++] * size_bytes(dtype))
      call(api_.reduce, own, root == rank_ ? result : nullptr, counts[root], type_of(dtype), sum, root);
  }

  void exchange(std::span<const Parcel> parcels) override {
    for (const Parcel& parcel : parcels) {
      if (parcel.to != kNobody) call(api_.send, parcel.sent, parcel.bytes, kBytes, parcel.to);
      if (parcel.from != kNobody)
        call(api_.receive, parcel.received, parcel.bytes, kBytes, parcel.from);
      else
        driver().check(driver().fill(parcel.received, 0, parcel.bytes, queue_.stream()), "clear GPU memory");
    }
  }

 private:
  template <class F, class... A>
  void call(F function, A... arguments) const {
    api_.check(function(arguments..., comm_, queue_.stream()), "send a message");
  }

  const Api& api_ = immortal<Api>();
  Queue& queue_;
  int rank_;
  Comm comm_ = nullptr;
};

/// What a rank tells the others.
struct Offer {
  std::array<std::byte, 16> gpu{};
  bool is_able = false;
  bool insists = false;
};

}  // namespace

void choose_route(Agreement& agreement, int ordinal) {
  Ranks& ranks = agreement.ranks();
  ranks.direct.reset();
  ranks.connected_gpu = -1;
  Offer own{.insists = ranks.gpu_route == Ranks::GpuRoute::nccl};
  try {
    driver().check(driver().uuid(own.gpu.data(), handle_of(ordinal)), "identify the GPU");
    if (ranks.gpu_route != Ranks::GpuRoute::staged) {
      immortal<Api>();
      own.is_able = true;
    }
  } catch (const DeviceError&) {
    if (own.insists) agreement.note_failure();
  }
  std::vector<Offer> offers(ranks.size);
  ranks.host->all_gather(reinterpret_cast<const std::byte*>(&own),
                         reinterpret_cast<std::byte*>(offers.data()),
                         std::vector<std::int64_t>(ranks.size, sizeof(Offer)));
  std::set<std::array<std::byte, 16>> gpus;
  for (const Offer& offer : offers) gpus.insert(offer.gpu);
  std::unique_ptr<Transport> direct;
  if (std::ranges::all_of(offers, &Offer::is_able) &&
      (gpus.size() == offers.size() || std::ranges::any_of(offers, &Offer::insists))) {
    const Api& api = immortal<Api>();
    UniqueId id{};
    agreement.attempt_locally([&] {
      if (ranks.rank == 0) api.check(api.get_unique_id(&id), "start");
    });
    agreement.require({});
    ranks.host->broadcast(id.bytes.data(), id.bytes.data(), sizeof(id), 0);
    agreement.attempt_locally([&] { direct = std::make_unique<Nccl>(gpu(ordinal).queue, ranks, id); });
  }
  agreement.require({});
  ranks.direct = std::move(direct);
  ranks.connected_gpu = ordinal;
}

// NCCL makes one launch of a group, in which small all-reduces travel together.
void send_by_nccl(const RoutineCall& call, Addresses addresses, int ordinal) {
  const Api& api = immortal<Api>();
  Ranks& ranks = *call.spec->collective->ranks;
  const Turn turn(gpu(ordinal).queue);
  api.check(api.start_group(), "send a message");
  std::int64_t messages = 0;
  try {
    messages = send_directly(call, addresses, *ranks.direct);
  } catch (...) {
    api.end_group();
    throw;
  }
  api.check(api.end_group(), "send a message");
  if (call.spec->collective->kind != Collective::kShift) messages = std::min<std::int64_t>(messages, 1);
  ranks.messages += messages;
  ranks.direct_messages += messages;
}

}  // namespace symx::cuda
