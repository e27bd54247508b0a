// Compiled code on disk, and loaded code in memory.
#include "runtime/kernel_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/support.hpp"

namespace symx {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kChecksumLength = 32;
constexpr std::size_t kModulesKept = 64;
constexpr std::size_t kCompilersKept = 32;

fs::path default_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return fs::path(cache) / "symx";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? fs::path(home) / ".cache" / "symx" : fs::path();
}

/// The cache holds code that will be run, so nobody else may be able to put any there.
bool is_trusted(const fs::path& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// For the order of eviction. An entry that was made read-only is left as it is.
void mark_used(const fs::path& entry) {
  struct stat status {};
  if (stat(entry.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0)
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
}

}  // namespace

std::string cache_key(std::initializer_list<std::string_view> parts) {
  std::string whole;
  for (const std::string_view part : parts)
    whole.append(std::to_string(part.size())).append(":").append(part);
  const XXH128_hash_t hash = XXH3_128bits(whole.data(), whole.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

bool write_file(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file.write(contents.data(), static_cast<std::streamsize>(contents.size()));
  file.close();
  return file.good();
}

DiskCache::DiskCache(const Settings& settings)
    : limit_bytes_(settings.cache_bytes), must_write_(settings.must_cache) {
  std::error_code ignored;
  const fs::path chosen =
      settings.cache_dir.empty() ? default_folder() : fs::absolute(settings.cache_dir, ignored);
  if (chosen.empty()) return;
  const fs::path top = chosen.has_filename() ? chosen : chosen.parent_path();
  fs::create_directories(top.parent_path(), ignored);
  mkdir(top.c_str(), S_IRWXU);
  // A folder for each user keeps entries private even where `cache_dir` is shared.
  wanted_ = top / fmt::format("user-{}", geteuid());
  mkdir(wanted_.c_str(), S_IRWXU);
  if (is_trusted(wanted_)) folder_ = wanted_;
}

std::optional<std::string> DiskCache::read(const std::string& name) const {
  std::optional<std::string> entry = folder_.empty() ? std::nullopt : read_file(path_of(name));
  if (!entry || entry->size() < kChecksumLength) return std::nullopt;
  const std::string checksum = entry->substr(entry->size() - kChecksumLength);
  entry->resize(entry->size() - kChecksumLength);
  if (checksum != cache_key({name, *entry})) return std::nullopt;
  mark_used(path_of(name));
  return entry;
}

std::vector<DiskCache::File> DiskCache::files() const {
  std::vector<File> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    struct stat status {};
    if (stat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
      found.push_back(
          {entry->path(), status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec});
  }
  return found;
}

void DiskCache::evict() const {
  std::vector<File> newest_first = files();
  std::ranges::sort(newest_first, std::greater(), &File::used_nanoseconds);
  std::int64_t bytes = 0;
  for (const File& file : newest_first) {
    bytes += file.bytes;
    if (bytes > limit_bytes_ && file.path.extension() != ".compiler") unlink(file.path.c_str());
  }
}

bool DiskCache::write(const std::string& name, std::string_view contents) const {
  // Listing a full folder takes longer than a compile. So the name, which is a hash, draws lots for it, about
  // once for each 64th of the limit.
  if (std::hash<std::string>()(name) % (limit_bytes_ / 64 + 1) < contents.size()) evict();
  std::string draft = path_of(name + ".XXXXXX");
  const int descriptor = folder_.empty() ? -1 : mkstemp(draft.data());
  if (descriptor >= 0) {
    close(descriptor);
    if (write_file(draft, std::string(contents) + cache_key({name, contents})) &&
        rename(draft.c_str(), path_of(name).c_str()) == 0)
      return true;
    unlink(draft.c_str());
  }
  if (must_write_) {
    fail<IoError>(
        "cannot write to the kernel cache '{}'. It must have room, and only you may be able to write "
        "to it. Name another with the cache_dir flag.",
        wanted_.string());
  }
  return false;
}

std::vector<std::string> DiskCache::compilers(const std::string& kind,
                                              const std::optional<std::string>& present) const {
  const std::string name = kind + ".compiler";
  std::istringstream lines(read(name).value_or(""));
  std::vector<std::string> known;
  for (std::string line; known.size() < kCompilersKept && std::getline(lines, line);) known.push_back(line);
  if (!present) return known;
  if (!contains(known, *present)) write(name, *present + "\n" + join(known, "\n"));
  return {*present};
}

std::string DiskCache::describe_miss(std::string_view target) const {
  return fmt::format(
      "the cache '{}' {} for {}. Warm it where there is a compiler, with `symx compile` or "
      "Function::compile, for these shapes and with the same flags on both machines",
      wanted_.string(),
      folder_.empty() ? "is absent or open to others, so it has no kernels" : "lacks this call's kernels",
      target);
}

std::shared_ptr<ModuleCache::Slot> ModuleCache::slot_for(const std::string& key) {
  std::shared_ptr<Slot> evicted;  // unloaded after the lock is released
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Slot> slot = slots_[key].lock()) return slot;
  auto slot = std::make_shared<Slot>();
  slots_[key] = slot;
  newest_.push_back(slot);
  if (newest_.size() > kModulesKept) {
    evicted = std::move(newest_.front());
    newest_.pop_front();
    std::erase_if(slots_, [](const auto& entry) { return entry.second.expired(); });
  }
  return slot;
}

std::shared_ptr<const Module> ModuleCache::find_or_load(const std::string& key, const Loader& load) {
  const std::shared_ptr<Slot> slot = slot_for(key);
  const std::lock_guard lock(slot->mutex);
  if (!slot->module) slot->module = load();
  return {slot, slot->module.get()};
}

}  // namespace symx
