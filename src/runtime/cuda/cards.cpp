// Describes GPUs to code generation: the one that is there, or a typical one of an architecture.
#include <array>

#include "core/support.hpp"
#include "runtime/cuda/backend.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/dry_run.hpp"

namespace symx::cuda {
namespace {

constexpr int kFirstDriverToRecordOverlaps = 12030;
constexpr int kHopper = 90;

struct Card {
  int compute_capability;
  int multiprocessors;
  int resident_threads;
  int shared_kib;
  int cache_mib;
};
/// The limits are the architecture's. The multiprocessors and the cache, which only guide profit, are one
/// card's.
constexpr std::array<Card, 8> kTypicalCards{{
    {75, 40, 1024, 64, 4},       // T4
    {80, 108, 2048, 163, 40},    // A100
    {86, 84, 1536, 99, 6},       // A40
    {89, 142, 1536, 99, 96},     // L40
    {90, 132, 2048, 227, 50},    // H100
    {100, 148, 2048, 227, 126},  // B200
    {103, 148, 2048, 227, 126},
    {120, 170, 1536, 99, 96},  // RTX 5090
}};

Card typical_card(int compute_capability) {
  for (const Card& card : kTypicalCards) {
    if (card.compute_capability == compute_capability) return card;
  }
  const auto name = [](const Card& card) { return fmt::format("sm_{}", card.compute_capability); };
  fail<ValueError>("gpu_arch=sm_{} is not known. The values are auto, {}.", compute_capability,
                   join(collect(kTypicalCards, name)));
}

Card real_card(int ordinal) {
  return {capability_of(ordinal), attribute_of(ordinal, kMultiprocessors),
          attribute_of(ordinal, kResidentThreads), attribute_of(ordinal, kMostSharedBytes) >> 10,
          attribute_of(ordinal, kCacheBytes) >> 20};
}

}  // namespace

int handle_of(int ordinal) {
  int count = 0;
  driver().check(driver().device_count(&count), "count the GPUs");
  if (ordinal >= std::min(count, kMostGpus))
    fail<DeviceError>("there is no gpu{}: the driver finds {}, numbered from 0.", ordinal, count);
  int handle = 0;
  driver().check(driver().device(&handle, ordinal), "find the GPU");
  return handle;
}

int attribute_of(int ordinal, DeviceAttribute attribute) {
  int value = 0;
  driver().check(driver().attribute(&value, attribute, handle_of(ordinal)), "read the GPU's properties");
  return value;
}

int capability_of(int ordinal) {
  return 10 * attribute_of(ordinal, kCapabilityMajor) + attribute_of(ordinal, kCapabilityMinor);
}

Target target(int ordinal, int architecture) {
  if (const Target* card = PretendedCard::current()) return *card;
  const bool is_there = ordinal < device_count();
  const Card card = architecture > 0 ? typical_card(architecture)
                    : is_there       ? real_card(ordinal)
                                     : typical_card(kHopper);
  int version = kFirstDriverToRecordOverlaps;
  if (is_there) driver().check(driver().version(&version), "read the driver's version");
  return {.is_gpu = true,
          .multiprocessors = card.multiprocessors,
          .compute_capability = card.compute_capability,
          .resident_threads = card.resident_threads,
          .shared_bytes = card.shared_kib << 10,
          .cache_bytes = std::int64_t{card.cache_mib} << 20,
          .overlaps_launches = card.compute_capability >= kHopper && version >= kFirstDriverToRecordOverlaps};
}

void check_address(const void* address, int ordinal) {
  if (ordinal >= device_count()) return;
  unsigned type = 0;
  int owner = 0;
  unsigned managed = 0;
  constexpr std::array kQuestions{kPointerMemoryType, kPointerDevice, kPointerIsManaged};
  std::array<void*, 3> answers{&type, &owner, &managed};
  driver().check(driver().pointer_attributes(kQuestions.size(), kQuestions.data(), answers.data(), address),
                 "look up an address");
  if (type == 0 && attribute_of(ordinal, kReachesPageableMemory) == 0)
    fail<ValueError>(
        "Array::view: CUDA does not know the address {}, so it is not on gpu{}. "
        "For the host's memory, leave the device out.",
        address, ordinal);
  if (type == kDeviceMemory && managed == 0 && owner != ordinal)
    fail<ValueError>("Array::view: the address {} is on gpu{}, not gpu{}.", address, owner, ordinal);
}

}  // namespace symx::cuda
