// Gives small kernels one launch where they can share it.
#include <algorithm>
#include <set>

#include "codegen/cuda/section.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

constexpr std::size_t kMostSections = 8;
constexpr std::size_t kMostParameters = 256;  // a launch takes 4 KB
constexpr int kMostDeclaredBytes = 16 << 10;  // which leaves the oldest cards 48 KB for tiles
constexpr std::ptrdiff_t kFarthestMove = 16;
constexpr std::int64_t kMostRepeatedWork = 64 * kBlock;

/// What sections take and touch.
struct Footprint {
  explicit Footprint(const Bundle& bundle) {
    for (const Section& section : bundle.sections) add(section);
  }

  void add(const Section& section) {
    ++sections;
    parameters += section.parameters.size();
    declared_bytes += section.declared_bytes;
    blocks += section.launch.tasks;
    can_share = can_share && section.can_share;
    for (const Printer::Parameter& parameter : section.parameters) {
      if (parameter.argument.kind != KernelArgument::kAddress) continue;
      const auto buffer = static_cast<BufferId>(parameter.argument.word);
      used.insert(buffer);
      if (parameter.is_written) written.insert(buffer);
      if (parameter.is_written && !parameter.type.ends_with("__restrict")) works_in_place = true;
    }
  }

  bool writes_any(const std::set<BufferId>& buffers) const {
    return std::any_of(written.begin(), written.end(), [&](BufferId id) { return buffers.contains(id); });
  }
  bool conflicts_with(const Footprint& other) const {
    return writes_any(other.used) || other.writes_any(used);
  }
  bool fits_with(const Footprint& other) const {
    return can_share && other.can_share && sections + other.sections <= kMostSections &&
           parameters + other.parameters <= kMostParameters &&
           declared_bytes + other.declared_bytes <= kMostDeclaredBytes;
  }

  std::size_t sections = 0;
  std::size_t parameters = 0;
  int declared_bytes = 0;
  std::int64_t blocks = 0;
  bool can_share = true;
  bool works_in_place = false;
  std::set<BufferId> used;
  std::set<BufferId> written;
};

class Merger {
 public:
  Merger(std::span<const Buffer> buffers, const Target& target)
      : buffers_(buffers), wave_(target.threads() / kBlock) {}

  void add(Bundle bundle) {
    const Footprint own(bundle);
    std::optional<std::size_t> earliest;
    const auto farthest = std::max<std::ptrdiff_t>(0, std::ssize(bundles_) - kFarthestMove);
    for (auto i = std::ssize(bundles_) - 1; i >= farthest && !own.conflicts_with(footprints_[i]); --i) {
      if (own.fits_with(footprints_[i]) && std::max(own.blocks, footprints_[i].blocks) <= wave_) earliest = i;
    }
    if (!earliest) {
      footprints_.push_back(own);
      return bundles_.push_back(std::move(bundle));
    }
    for (Section& section : bundle.sections) {
      footprints_[*earliest].add(section);
      bundles_[*earliest].sections.push_back(std::move(section));
    }
  }

  std::vector<Bundle> take() {
    std::vector<Bundle> merged;
    for (std::size_t i = 0; i < bundles_.size(); ++i) {
      if (i + 1 < bundles_.size() && !bundles_[i].prologue && can_be_prologue(i))
        bundles_[i + 1].prologue = std::move(bundles_[i].sections[0]);
      else
        merged.push_back(std::move(bundles_[i]));
    }
    return merged;
  }

 private:
  /// Every block will store the same few numbers, and then read them. So nothing that those follow from may
  /// change meanwhile.
  bool can_be_prologue(std::size_t i) const {
    const Footprint& own = footprints_[i];
    const Footprint& next = footprints_[i + 1];
    const Launch& launch = bundles_[i].sections[0].launch;
    const auto is_small = [&](BufferId id) {
      return buffers_[id].span <= (own.written.contains(id) ? 1 : 2 * wave_);
    };
    return own.blocks == 1 && own.fits_with(next) && next.blocks <= 2 * wave_ && !own.works_in_place &&
           !next.writes_any(own.used) && launch.shared_bytes == 0 && launch.work <= kMostRepeatedWork &&
           std::all_of(own.used.begin(), own.used.end(), is_small);
  }

  std::span<const Buffer> buffers_;
  std::int64_t wave_;  // as many blocks as run at once
  std::vector<Bundle> bundles_;
  std::vector<Footprint> footprints_;
};

}  // namespace

std::vector<Bundle> merge_launches(std::vector<Bundle> bundles, std::span<const Buffer> buffers,
                                   const Target& target) {
  if (!target.may_merge()) return bundles;
  Merger merger(buffers, target);
  for (Bundle& bundle : bundles) merger.add(std::move(bundle));
  return merger.take();
}

}  // namespace symx::cuda
