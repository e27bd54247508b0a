// Compiled code on disk, and loaded code in memory.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend.hpp"

namespace symx {

/// 32 hexadecimal digits that stand for all the parts.
std::string cache_key(std::initializer_list<std::string_view> parts);

std::optional<std::string> read_file(const std::filesystem::path& path);
bool write_file(const std::filesystem::path& path, std::string_view contents);

/// An entry is its contents followed by their checksum, and is published by renaming. So processes need no
/// lock, and a damaged entry is only a miss. A folder that cannot be used is an empty cache. An entry's time
/// of modification is that of its last use.
class DiskCache {
 public:
  explicit DiskCache(const Settings& settings);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path path_of(const std::string& name) const { return folder_ / name; }
  std::optional<std::string> read(const std::string& name) const;
  /// False if the entry could not be stored.
  bool write(const std::string& name, std::string_view contents) const;
  /// The compilers whose entries will do: the one that is present, else all that have been, the newest first.
  /// So a machine without one can form the keys of what was compiled elsewhere.
  std::vector<std::string> compilers(const std::string& kind,
                                     const std::optional<std::string>& present) const;
  /// For a machine with no compiler: which cache lacks kernels for the target, and what to do.
  std::string describe_miss(std::string_view target) const;

  struct File {
    std::filesystem::path path;
    std::int64_t bytes;
    std::int64_t used_nanoseconds;
  };
  /// With the drafts that killed writers have left.
  std::vector<File> files() const;

 private:
  void evict() const;

  std::int64_t limit_bytes_;
  std::filesystem::path wanted_;
  std::filesystem::path folder_;  // that one, or empty if it cannot be trusted
  bool must_write_;
};

/// Shares the modules of one device between plans, and keeps the newest loaded when no plan needs them.
class ModuleCache {
 public:
  using Loader = std::function<std::shared_ptr<const Module>()>;
  /// Threads that want the same module wait for one of them to load it.
  std::shared_ptr<const Module> find_or_load(const std::string& key, const Loader& load);

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Module> module;
  };
  std::shared_ptr<Slot> slot_for(const std::string& key);

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Slot>> slots_;
  std::deque<std::shared_ptr<Slot>> newest_;
};

}  // namespace symx
